{{- with .Values.database }}
{{- if .url }}
apiVersion: v1
kind: Secret
metadata: {{- include "retake.metadata" (dict "root" $ "component" "database") | nindent 2 }}
data:
  {{ quote .secretKey }}: {{ b64enc .url }}
{{- else if not .secret }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "retake.metadata" (dict "root" $ "component" "store") | nindent 2 }}
  annotations:
    # It holds every run, so it outlives the release.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .sqlite.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ .sqlite.volumeSize }} }
{{- end }}
{{- end }}
