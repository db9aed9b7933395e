{{- /* The rules that span several values. values.schema.json has those for single ones. */}}
{{- $tls := .Values.tls }}
{{- $database := .Values.database }}
{{- $postgres := include "retake.onPostgres" . }}

{{- if not .Values.image.repository }}
{{- fail "set image.repository to where you pushed an image built from deploy/Containerfile" }}
{{- end }}

{{- if not (or $tls.secret $tls.plaintext) }}
{{- fail "set tls.secret to a Secret with tls.crt, tls.key and ca.crt, or allow unencrypted traffic with tls.plaintext=true" }}
{{- end }}
{{- if and $tls.plaintext (or $tls.secret $tls.clientSecret) }}
{{- fail "tls.plaintext cannot go with tls.secret or tls.clientSecret: choose one way" }}
{{- end }}
{{- if and $tls.clientSecret (eq $tls.clientSecret $tls.secret) }}
{{- fail "tls.clientSecret must not be tls.secret: agents can read it, and could then pose as a server" }}
{{- end }}

{{- if and $database.secret $database.url }}
{{- fail "set database.secret or database.url, not both" }}
{{- end }}
{{- if and (not $postgres) (gt (int .Values.store.replicas) 1) }}
{{- fail "SQLite allows one store: for more store.replicas, name a PostgreSQL database in database.secret or database.url" }}
{{- end }}
{{- if and (not $postgres) $database.caSecret }}
{{- fail "database.caSecret is for PostgreSQL: set database.secret or database.url too" }}
{{- end }}

{{- if and .Values.tokens.secret .Values.tokens.named }}
{{- fail "tokens.named has no effect with tokens.secret: list those tokens in that Secret's tokens.yaml" }}
{{- end }}

{{- with .Values.dashboard }}
{{- if and .enabled .ingress.host (not .ingress.tlsSecret) }}
{{- fail "set dashboard.ingress.tlsSecret: people send their tokens to that host" }}
{{- end }}
{{- end }}

{{- range $namespace, $_ := .Values.forge.watch }}
{{- if not (hasKey $.Values.forge.secrets $namespace) }}
{{- fail (printf "forge.watch has the namespace %s, so name the Secret with its token in forge.secrets" $namespace) }}
{{- end }}
{{- end }}

{{- if gt (len (include "retake.fullname" .)) 53 }}
{{- fail "the release's name is too long for the names of its Services: shorten it" }}
{{- end }}
{{- range $name, $pool := (include "retake.pools" . | fromJson) }}
{{- $set := include "retake.name" (dict "root" $ "component" "executor" "pool" $name) }}
{{- if gt (len $set) 52 }}
{{- fail (printf "%s is over the 52 characters that a StatefulSet's name may have: shorten the pool's name or the release's" $set) }}
{{- end }}
{{- if and $.Values.tokens.secret (not (has "*" $pool.namespaces)) }}
{{- fail (printf "the namespaces of pool %s have no effect with tokens.secret: give them to its token in that Secret's tokens.yaml" $name) }}
{{- end }}
{{- range $namespace, $secret := $pool.secrets }}
{{- if has $secret (values $.Values.forge.secrets) }}
{{- fail (printf "the agents of pool %s could read the forge's tokens in %s: keep those in a Secret of their own" $name $secret) }}
{{- end }}
{{- if not (or (has "*" $pool.namespaces) (has $namespace $pool.namespaces)) }}
{{- fail (printf "pool %s does not serve the namespace %s, yet its agents could read that namespace's secrets: remove them from its `secrets`" $name $namespace) }}
{{- end }}
{{- end }}
{{- end }}
