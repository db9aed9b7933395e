{{- if not .Values.tokens.secret }}
{{- $all := list "*" }}
{{- $own := list
  (dict "name" "service" "role" "service" "namespaces" $all)
  (dict "name" "operator" "role" "operator" "namespaces" $all)
  (dict "name" "viewer" "role" "viewer" "namespaces" $all) }}
{{- if .Values.forge.enabled }}
{{- $own = append $own (dict "name" "forge" "role" "operator" "namespaces" $all) }}
{{- end }}
{{- range $name, $pool := (include "retake.pools" . | fromJson) }}
{{- $own = append $own (dict "name" (print "executor-" $name) "role" "executor" "namespaces" $pool.namespaces) }}
{{- end }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace (include "retake.tokensSecret" .) }}
apiVersion: v1
kind: Secret
metadata: {{- include "retake.metadata" (dict "root" . "component" "tokens") | nindent 2 }}
data:
  {{- range $own }}
  {{- $token := dig "data" .name "" $installed | b64dec | trim | default (randAlphaNum 48) }}
  {{- $_ := set . "sha256" (sha256sum $token) }}
  {{ .name }}: {{ b64enc $token }}
  {{- end }}
  tokens.yaml: {{ dict "tokens" (concat $own .Values.tokens.named) | toPrettyJson | b64enc }}
{{- end }}
