{{/*
Names, labels and addresses. A template that takes a `part` wants a dict with `root`, `component` and, for an
executor, `pool`.
*/}}

{{- define "retake.fullname" -}}
{{ contains "retake" .Release.Name | ternary .Release.Name (printf "%s-retake" .Release.Name) }}
{{- end }}

{{- define "retake.name" -}}
{{ include "retake.fullname" .root }}-{{ .component }}{{ with .pool }}-{{ . }}{{ end }}
{{- end }}

{{/* Without a component, it selects all of the release. */}}
{{- define "retake.selector" -}}
app.kubernetes.io/name: retake
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- with .pool }}
retake/pool: {{ quote . }}
{{- end }}
{{- end }}

{{- define "retake.metadata" -}}
name: {{ include "retake.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "retake.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "retake.url" -}}
{{ .root.Values.tls.plaintext | ternary "http" "https" }}://{{ include "retake.name" . }}.{{ .root.Release.Namespace }}.svc:7233
{{- end }}

{{/* These take the root. */}}

{{- define "retake.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{ .Values.image.repository }}{{ hasPrefix "sha256:" $tag | ternary "@" ":" }}{{ $tag }}
{{- end }}

{{- define "retake.tokensSecret" -}}
{{ .Values.tokens.secret | default (include "retake.name" (dict "root" . "component" "tokens")) }}
{{- end }}

{{/* Empty on SQLite. */}}
{{- define "retake.onPostgres" -}}
{{ if or .Values.database.secret .Values.database.url }}true{{ end }}
{{- end }}

{{/* The pools by name, with their defaults filled in, as JSON. */}}
{{- define "retake.pools" -}}
{{- $pools := dict }}
{{- range $name, $own := .Values.pools }}
{{- if kindIs "map" $own }}
{{- $pool := deepCopy $.Values.executor }}
{{- range $field, $value := $own }}{{ $_ := set $pool $field $value }}{{ end }}
{{- $_ := set $pools $name $pool }}
{{- end }}
{{- end }}
{{- toJson $pools }}
{{- end }}
