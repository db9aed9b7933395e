//! Retake's gRPC contracts.
