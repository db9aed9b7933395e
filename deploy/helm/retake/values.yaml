# docs/kubernetes.md is the guide. An install needs image.repository, and tls.secret or tls.plaintext.

# Built from deploy/Containerfile.
image:
  repository: ""
  # Default: the chart's appVersion. A digest, `sha256:…`, works too.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# With neither `secret` nor `url`, one store runs on SQLite, on a volume.
database:
  # A Secret whose key `secretKey` holds a postgres:// URL.
  secret: ""
  secretKey: url
  # Or the URL itself, which Helm then keeps with the release.
  url: ""
  # A Secret with ca.crt, for the URL's sslrootcert=/etc/retake/database/ca.crt.
  caSecret: ""
  sqlite:
    volumeSize: 20Gi
    # Default: the cluster's.
    storageClass: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for the names of the chart's Services.
  secret: ""
  # For mutual TLS: a Secret with the client certificate of executors and the dashboard, as tls.crt and tls.key.
  # Every client then needs a certificate from ca.crt.
  clientSecret: ""
  # Or no TLS at all: tokens, prompts and output cross the network unencrypted.
  plaintext: false

# By default the chart makes tokens at install and keeps them on upgrade.
tokens:
  # Your own Secret instead, with the keys tokens.yaml, service, executor-POOL for each pool, and forge.
  secret: ""
  # Tokens of people and programs, by their digests:
  # - { name: search-lead, role: operator, namespaces: [search], sha256: 9f86d0… }
  named: []

# store, scheduler, recovery, dashboard and forge also take env, podLabels, podAnnotations, nodeSelector, tolerations,
# affinity and priorityClassName.
store:
  # replicas: 2 on PostgreSQL, and 1 on SQLite, which allows no more.
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }

scheduler:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 2Gi }
  # The public API.
  service:
    type: ClusterIP
    annotations: {}
  # What plans' webhooks may call, each a HOST or HOST:PORT as their URLs have it: [hooks.slack.com]
  notifyHosts: []
  # For each Retake namespace, the Secret whose keys its webhooks may name: { search: search-webhooks }
  secrets: {}

recovery:
  replicas: 2
  # How long an executor may be silent before its jobs go elsewhere. One that comes back sooner continues
  # them from its volume, so allow for a pod to be replaced.
  lease: 5m
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }

dashboard:
  enabled: false
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 64Mi }
    limits: { memory: 512Mi }
  # With a host, there is an Ingress for it. People sign in with tokens, so it needs a certificate.
  ingress:
    host: ""
    tlsSecret: ""
    className: ""
    annotations: {}

# Opens and tends pull requests, and starts runs for labelled issues. Without it, a run that asks for one waits.
forge:
  enabled: false
  # More are safe, but each polls, against the same rate limit.
  replicas: 1
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 1Gi }
  # For each Retake namespace, the Secret that has a token under each host's name: { search: search-forges }
  secrets: {}
  # For each Retake namespace, the repositories whose issues it takes: { search: [https://github.com/acme/search] }
  watch: {}
  # The label that starts a run.
  label: retake
  # Whether those runs need an executor that has a sandbox.
  sandboxIssues: true
  poll: 60s

# Executor pools, by name. Each is a StatefulSet with its own token. A pool takes the fields of `executor`,
# and one that it sets replaces the default whole. `default: null` removes this pool.
pools:
  default: {}

executor:
  replicas: 2
  # Leave the number of replicas to an autoscaler.
  autoscaled: false
  # Jobs at once, in each pod.
  slots: 4
  # What a plan's `runs_on` can ask for.
  labels: []
  # The Retake namespaces whose jobs it runs.
  namespaces: ["*"]
  # A whole reference to an image with your agent programs. Default: `image`.
  image: ""
  # For each Retake namespace, the Secret whose keys its plans may name: { search: search-keys }
  secrets: {}
  # How long jobs may go on once their pod is told to stop. What is unfinished is then saved and continued.
  drainSeconds: 600
  # Kubernetes does not let an upgrade change these two.
  volumeSize: 50Gi
  storageClass: ""
  # For all of a pod's agents together.
  resources:
    requests: { cpu: "2", memory: 4Gi }
    limits: { memory: 8Gi }
  # NetworkPolicy egress rules for what else agents need, such as a git server on a private address.
  egress: []
  # Run every job in a sandbox, which keeps it from the pod's token and from other namespaces' files and
  # processes. It needs nodes with Linux 6.12. The lists are all that jobs get beyond a plain sandbox.
  sandbox: { required: false, read: [], write: [], env: [] }
  # Without that, agents can read all of these, and act as the service account.
  env: []
  volumes: []
  volumeMounts: []
  serviceAccountName: ""
  runtimeClassName: ""
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the public API, beside Retake's own pods. Default: anyone, with a token.
  clients: []
  # Peers that may read metrics.
  scrapers:
    - namespaceSelector: {}
  # Agents may reach these TCP ports, on any address outside `except`. No ports, no internet.
  internet:
    ports: [22, 80, 443]
    # Private networks, and the link-local addresses on which clouds hand out credentials.
    except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16, "fc00::/7", "fe80::/10"]

# Where pods have IPv6 addresses: "[::]".
listenHost: 0.0.0.0

log:
  format: json
  filter: info

# An OTLP collector for traces, such as http://collector.monitoring:4317.
otlpEndpoint: ""

# For the Prometheus operator. Without it, pods have prometheus.io annotations.
podMonitor:
  enabled: false
  labels: {}

# For every pod. Where the platform assigns users, set the three ids to null.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
podAnnotations: {}
