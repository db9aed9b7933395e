{{- define "retake.peer" -}}
- podSelector:
    matchLabels: {{- include "retake.selector" . | nindent 6 }}
{{- end }}

{{- define "retake.scrapers" -}}
{{- with .Values.networkPolicy.scrapers -}}
- from: {{ toJson . }}
  ports: [{ port: 7235 }]
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $callers := dict "store" (list "scheduler" "recovery") "scheduler" (list "recovery" "executor" "dashboard" "forge") "recovery" (list "executor") }}
{{- range $component, $from := $callers }}
{{- $part := dict "root" $ "component" $component }}
{{- $public := eq $component "scheduler" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "retake.selector" $part | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 7233 }]
      {{- if or (not $public) $policy.clients }}
      from:
        {{- range $from }}
        {{- include "retake.peer" (dict "root" $ "component" .) | nindent 8 }}
        {{- end }}
        {{- if $public }}
        {{- toYaml $policy.clients | nindent 8 }}
        {{- end }}
      {{- end }}
    {{- include "retake.scrapers" $ | nindent 4 }}
{{- end }}

{{- $v4 := list }}
{{- $v6 := list }}
{{- range $policy.internet.except }}
{{- if contains ":" . }}{{ $v6 = append $v6 . }}{{ else }}{{ $v4 = append $v4 . }}{{ end }}
{{- end }}
{{- range $name, $pool := (include "retake.pools" . | fromJson) }}
{{- $part := dict "root" $ "component" "executor" "pool" $name }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "retake.selector" $part | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress: {{- include "retake.scrapers" $ | default "[]" | nindent 4 }}
  egress:
    - ports: [{ port: 7233 }]
      to:
        {{- range list "scheduler" "recovery" }}
        {{- include "retake.peer" (dict "root" $ "component" .) | nindent 8 }}
        {{- end }}
    # Clusters differ in where their DNS is.
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- with $policy.internet.ports }}
    - ports:
        {{- range . }}
        - port: {{ int . }}
        {{- end }}
      to:
        - ipBlock: { cidr: 0.0.0.0/0, except: {{ toJson $v4 }} }
        - ipBlock: { cidr: "::/0", except: {{ toJson $v6 }} }
    {{- end }}
    {{- range $pool.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
