apiVersion: v2
name: retake
description: A durable orchestrator for coding agents
type: application
version: 0.1.0
appVersion: 0.1.0
# For native gRPC probes.
kubeVersion: ">=1.27.0-0"
annotations:
  licenses: Apache-2.0
