# PostgreSQL, mutual TLS, and a pool for each team.
image: { repository: registry.example.com/retake, tag: 0.1.0, pullSecrets: [registry] }
database: { secret: retake-postgres, caSecret: retake-postgres-ca }
tls: { secret: retake-tls, clientSecret: retake-client-tls }
tokens:
  named:
    - name: search-lead
      role: operator
      namespaces: [search]
      # Nobody has a token with this digest. Yours: printf %s "$TOKEN" | sha256sum
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"

scheduler:
  replicas: 3
  service: { type: LoadBalancer }
  notifyHosts: [hooks.slack.com, "alerts.example.com:8443"]
  secrets: { search: search-webhooks }
dashboard:
  enabled: true
  ingress: { host: retake.example.com, tlsSecret: retake-dashboard-tls }
forge:
  enabled: true
  secrets: { search: search-forges }
  watch: { search: [https://git.example.com/acme/search] }

executor:
  image: registry.example.com/retake-agents:0.1.0
  egress:
    # The company's git server.
    - to: [{ ipBlock: { cidr: 10.20.0.7/32 } }]
      ports: [{ port: 443 }]
pools:
  default: null
  search:
    namespaces: [search]
    secrets: { search: search-keys }
    autoscaled: true
  ads-gpu:
    namespaces: [ads]
    secrets: { ads: ads-keys }
    labels: [gpu]
    replicas: 1
    slots: 1
    resources:
      requests: { cpu: "4", memory: 16Gi }
      limits: { memory: 16Gi, nvidia.com/gpu: 1 }
    tolerations: [{ key: nvidia.com/gpu, operator: Exists }]

networkPolicy:
  clients: [{ ipBlock: { cidr: 10.0.0.0/8 } }]
podMonitor: { enabled: true }
otlpEndpoint: http://collector.monitoring:4317
