{{- if .Values.forge.enabled }}
{{- $forge := .Values.forge }}
{{- $part := dict "root" . "component" "forge" "settings" $forge "peers" (list "scheduler") "token" "forge" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int $forge.replicas }}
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
            - forge
            - {{ printf "--health-listen=%s:7234" .Values.listenHost | quote }}
            - {{ printf "--metrics-listen=%s:7235" .Values.listenHost | quote }}
            - --forge-secrets-dir=/etc/retake/secrets
            - --forge-poll={{ $forge.poll }}
            - {{ printf "--issue-label=%s" $forge.label | quote }}
            {{- if not $forge.sandboxIssues }}
            - --no-issue-sandbox
            {{- end }}
            {{- range $namespace, $urls := $forge.watch }}
            {{- range $urls }}
            - {{ printf "--watch=%s=%s" $namespace . | quote }}
            {{- end }}
            {{- end }}
          env: {{- include "retake.env" $part | nindent 12 }}
          ports:
            - { name: metrics, containerPort: 7235 }
          {{- include "retake.probes" $part | nindent 10 }}
          volumeMounts: {{- include "retake.volumeMounts" $part | nindent 12 }}
      volumes:
        {{- include "retake.volumes" $part | nindent 8 }}
        # Only git caches.
        - { name: data, emptyDir: {} }
{{- end }}
