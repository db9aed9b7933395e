{{- if .Values.dashboard.enabled }}
{{- $ingress := .Values.dashboard.ingress }}
{{- $part := dict "root" . "component" "dashboard" "settings" .Values.dashboard "peers" (list "scheduler") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int .Values.dashboard.replicas }}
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
            - dashboard
            - {{ printf "--listen=%s:7421" .Values.listenHost | quote }}
            # It speaks only HTTP, and leaves TLS to the Ingress.
            - --plaintext
            {{- with $ingress.host }}
            - --dashboard-url=https://{{ . }}
            {{- end }}
          env: {{- include "retake.env" $part | nindent 12 }}
          ports:
            - { name: http, containerPort: 7421 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 10
          lifecycle: {{- include "retake.lifecycle" $part | nindent 12 }}
          volumeMounts: {{- include "retake.volumeMounts" $part | nindent 12 }}
      volumes:
        {{- include "retake.volumes" $part | nindent 8 }}
        - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  selector: {{- include "retake.selector" $part | nindent 4 }}
  ports:
    - { name: http, port: 7421, targetPort: http }
---
{{ include "retake.disruptionBudget" $part }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "retake.metadata" $part | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - { hosts: [{{ quote $ingress.host }}], secretName: {{ quote $ingress.tlsSecret }} }
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "retake.name" $part }}, port: { name: http } }
{{- end }}
{{- end }}
