{{/* What all pods share. Each takes a part that also has `settings`: its section of the values. */}}

{{- define "retake.podMetadata" -}}
{{- $values := .root.Values }}
{{- $annotations := merge (dict) (.settings.podAnnotations | default dict) $values.podAnnotations (.annotations | default dict) }}
{{- if not (or $values.podMonitor.enabled (eq .component "dashboard")) }}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "7235") }}
{{- end -}}
labels:
  {{- include "retake.selector" . | nindent 2 }}
  {{- with .settings.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
annotations: {{- toYaml $annotations | nindent 2 }}
{{- end }}

{{- define "retake.podSpec" -}}
automountServiceAccountToken: false
# They would be variables that begin with RETAKE_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  # Otherwise every start walks all checkouts, and opens private files to the group.
  fsGroupChangePolicy: OnRootMismatch
  {{- with .root.Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "retake.selector" $ | nindent 8 }}
  {{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "serviceAccountName" }}
{{- with get $.settings $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "retake.container" -}}
name: {{ .component }}
image: {{ .settings.image | default (include "retake.image" .root) | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
command: [retake]
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
resources: {{ toJson .settings.resources }}
{{- end }}

{{/* The kubelet speaks no TLS, so probes have a port of their own. */}}
{{- define "retake.probes" -}}
startupProbe:
  grpc: { port: 7234, service: liveness }
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 300
readinessProbe:
  grpc: { port: 7234 }
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 2
livenessProbe:
  grpc: { port: 7234, service: liveness }
  periodSeconds: 20
  timeoutSeconds: 10
  {{- /* To fail this ends an executor's agents too, and their builds may be all that starves it. */}}
  failureThreshold: {{ eq .component "executor" | ternary 30 3 }}
{{- end }}

{{/* Keeps serving until the nodes have taken the pod out of its Service. */}}
{{- define "retake.lifecycle" -}}
preStop: { exec: { command: [sleep, "3"] } }
{{- end }}

{{/* Also takes `peers`: the services that the part calls. */}}
{{- define "retake.env" -}}
{{- $values := .root.Values -}}
- { name: HOME, value: /var/lib/retake }
- { name: RETAKE_DATA_DIR, value: /var/lib/retake/data }
- { name: RETAKE_LOG, value: {{ quote $values.log.filter }} }
- { name: RETAKE_LOG_FORMAT, value: {{ $values.log.format }} }
{{- range .peers }}
- { name: RETAKE_{{ upper . }}, value: {{ include "retake.url" (dict "root" $.root "component" .) | quote }} }
{{- end }}
{{- with $values.otlpEndpoint }}
- { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }} }
{{- end }}
{{- range $variable, $file := (include "retake.credentials" . | fromYaml) }}
- { name: {{ $variable }}, value: /etc/retake/credentials/{{ $file.path }} }
{{- end }}
{{- range .settings.env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/*
Which credentials a part gets, by the variable that names each file. Agents can read what their executor can, so
only a part that `listens` gets the server's key and the list of tokens. `token` is the key of the one it presents.
*/}}
{{- define "retake.credentials" -}}
{{- $tls := .root.Values.tls }}
{{- $tokens := include "retake.tokensSecret" .root }}
{{- with .token }}
RETAKE_TOKEN_FILE: { secret: {{ quote $tokens }}, key: {{ . }}, path: token }
{{- end }}
{{- if .listens }}
RETAKE_TOKENS: { secret: {{ quote $tokens }}, key: tokens.yaml, path: tokens.yaml }
{{- end }}
{{- with $tls.secret }}
RETAKE_TLS_CA: { secret: {{ quote . }}, key: ca.crt, path: ca.crt }
{{- end }}
{{- if and .listens $tls.clientSecret }}
RETAKE_TLS_CLIENT_CA: { secret: {{ quote $tls.secret }}, key: ca.crt, path: client-ca.crt }
{{- end }}
{{- with (empty .listens | ternary $tls.clientSecret $tls.secret) }}
RETAKE_TLS_CERT: { secret: {{ quote . }}, key: tls.crt, path: tls.crt }
RETAKE_TLS_KEY: { secret: {{ quote . }}, key: tls.key, path: tls.key }
{{- end }}
{{- end }}

{{- define "retake.volumeMounts" -}}
- { name: data, mountPath: /var/lib/retake }
- { name: tmp, mountPath: /tmp }
- { name: credentials, mountPath: /etc/retake/credentials, readOnly: true }
{{- range $index, $namespace := (.settings.secrets | default dict | keys | sortAlpha) }}
- { name: secrets-{{ $index }}, mountPath: /etc/retake/secrets/{{ $namespace }}, readOnly: true }
{{- end }}
{{- end }}

{{/* All but `data`. */}}
{{- define "retake.volumes" -}}
- { name: tmp, emptyDir: {} }
- name: credentials
  projected:
    defaultMode: 288 # 0440
    sources:
      {{- range (include "retake.credentials" . | fromYaml) }}
      - secret: { name: {{ quote .secret }}, items: [{ key: {{ .key }}, path: {{ .path }} }] }
      {{- end }}
{{- range $index, $namespace := (.settings.secrets | default dict | keys | sortAlpha) }}
- name: secrets-{{ $index }}
  secret:
    secretName: {{ get $.settings.secrets $namespace | quote }}
    defaultMode: 288 # 0440
    # One team's missing Secret fails that team's work by name, and holds up no pod.
    optional: true
{{- end }}
{{- end }}

{{/* One pod at a time, so that a single replica never blocks a node's drain. */}}
{{- define "retake.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "retake.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "retake.selector" . | nindent 6 }}
{{- end }}
