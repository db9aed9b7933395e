{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "retake.metadata" (dict "root" . "component" "metrics") | nindent 2 }}
  {{- with .Values.podMonitor.labels }}
  {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "retake.selector" (dict "root" .) | nindent 6 }}
  podMetricsEndpoints:
    # Keeps Retake's own `namespace` label.
    - { port: metrics, honorLabels: true }
{{- end }}
