{{- $database := .Values.database }}
{{- $postgres := include "retake.onPostgres" . }}
{{- $peers := dict "store" (list) "scheduler" (list "store") "recovery" (list "store" "scheduler") }}
{{- range $component := list "store" "scheduler" "recovery" }}
{{- $settings := get $.Values $component }}
{{- $store := eq $component "store" }}
{{- $sqlite := and $store (not $postgres) }}
{{- $part := dict "root" $ "component" $component "settings" $settings "peers" (get $peers $component) "listens" true }}
{{- if not $store }}
{{- $_ := set $part "token" "service" }}
{{- else if $database.url }}
{{- $_ := set $part "annotations" (dict "retake/database" (sha256sum $database.url | trunc 8)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  replicas: {{ dig "replicas" ($sqlite | ternary 1 2) $settings | int }}
  {{- if $sqlite }}
  strategy: { type: Recreate }
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  {{- end }}
  selector:
    matchLabels: {{- include "retake.selector" $part | nindent 6 }}
  template:
    metadata: {{- include "retake.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "retake.podSpec" $part | nindent 6 }}
      containers:
        - {{- include "retake.container" $part | nindent 10 }}
          args:
            - serve
            - {{ $component }}
            - {{ printf "--listen=%s:7233" $.Values.listenHost | quote }}
            - {{ printf "--health-listen=%s:7234" $.Values.listenHost | quote }}
            - {{ printf "--metrics-listen=%s:7235" $.Values.listenHost | quote }}
            {{- if $.Values.tls.plaintext }}
            - --plaintext
            {{- end }}
            {{- with $settings.lease }}
            - --lease={{ . }}
            {{- end }}
            {{- if eq $component "scheduler" }}
            - --secrets-dir=/etc/retake/secrets
            {{- end }}
          env:
            {{- include "retake.env" $part | nindent 12 }}
            {{- with $settings.notifyHosts }}
            - { name: RETAKE_NOTIFY_HOSTS, value: {{ join "," . | quote }} }
            {{- end }}
            {{- if and $store $postgres }}
            - name: RETAKE_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ $database.secret | default (include "retake.name" (dict "root" $ "component" "database")) | quote }}
                  key: {{ quote $database.secretKey }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: 7233 }
            - { name: health, containerPort: 7234 }
            - { name: metrics, containerPort: 7235 }
          {{- include "retake.probes" $part | nindent 10 }}
          lifecycle: {{- include "retake.lifecycle" $part | nindent 12 }}
          volumeMounts:
            {{- include "retake.volumeMounts" $part | nindent 12 }}
            {{- if and $store $database.caSecret }}
            - { name: database, mountPath: /etc/retake/database, readOnly: true }
            {{- end }}
      volumes:
        {{- include "retake.volumes" $part | nindent 8 }}
        {{- if $sqlite }}
        - { name: data, persistentVolumeClaim: { claimName: {{ include "retake.name" $part }} } }
        {{- else }}
        - { name: data, emptyDir: {} }
        {{- end }}
        {{- if and $store $database.caSecret }}
        - name: database
          secret: { secretName: {{ quote $database.caSecret }}, items: [{ key: ca.crt, path: ca.crt }] }
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "retake.metadata" $part | nindent 2 }}
  annotations: {{ dig "service" "annotations" (dict) $settings | toJson }}
spec:
  type: {{ dig "service" "type" "ClusterIP" $settings }}
  selector: {{- include "retake.selector" $part | nindent 4 }}
  ports:
    - { name: grpc, port: 7233, targetPort: grpc, appProtocol: {{ $.Values.tls.plaintext | ternary "kubernetes.io/h2c" "tls" }} }
---
{{ include "retake.disruptionBudget" $part }}
{{- end }}
