# The chart's values in deploy/cluster-test.
image: { pullSecrets: [pull] }
database: { secret: postgres, caSecret: postgres-tls }
tls: { secret: server-tls, clientSecret: client-tls }

store:
  resources: &small { requests: { cpu: 10m, memory: 64Mi } }
scheduler: { resources: *small }
recovery: { resources: *small }
dashboard: { enabled: true, replicas: 1, resources: *small }

executor:
  # Four agents cannot fit in one pod, and leave room for one of them to move.
  slots: 3
  drainSeconds: 15
  namespaces: [team, rivals]
  secrets: { team: team-keys, rivals: rivals-keys }
  sandbox: { required: true }
  volumeSize: 1Gi
  resources: *small
  env:
    - { name: POD_UID, valueFrom: { fieldRef: { fieldPath: metadata.uid } } }
  egress:
    - to: [{ podSelector: { matchLabels: { app: git } } }]
