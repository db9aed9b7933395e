{{- range $name, $pool := (include "retake.pools" . | fromJson) }}
{{- $part := dict "root" $ "component" "executor" "pool" $name "settings" $pool "peers" (list "scheduler" "recovery") "token" (print "executor-" $name) }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  {{- if not $pool.autoscaled }}
  replicas: {{ int $pool.replicas }}
  {{- end }}
  serviceName: {{ include "retake.name" $part }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "retake.selector" $part | nindent 6 }}
  template:
    metadata: {{- include "retake.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "retake.podSpec" $part | nindent 6 }}
      # The drain, and then time to stop, push and report what is left.
      terminationGracePeriodSeconds: {{ add $pool.drainSeconds 240 }}
      containers:
        - {{- include "retake.container" $part | nindent 10 }}
          args:
            - serve
            - executor
            - --restart
            - --drain-grace={{ int $pool.drainSeconds }}s
            - --slots={{ int $pool.slots }}
            - --secrets-dir=/etc/retake/secrets
            - {{ printf "--health-listen=%s:7234" $.Values.listenHost | quote }}
            - {{ printf "--metrics-listen=%s:7235" $.Values.listenHost | quote }}
            {{- range $pool.labels }}
            - --label={{ . }}
            {{- end }}
            {{- if ($pool.sandbox).required }}
            - --require-sandbox
            {{- range $field := list "read" "write" "env" }}
            {{- range (get $pool.sandbox $field | default list) }}
            - {{ printf "--sandbox-%s=%s" $field . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
          env: {{- include "retake.env" $part | nindent 12 }}
          ports:
            - { name: health, containerPort: 7234 }
            - { name: metrics, containerPort: 7235 }
          {{- include "retake.probes" $part | nindent 10 }}
          volumeMounts:
            {{- include "retake.volumeMounts" $part | nindent 12 }}
            {{- range $pool.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- include "retake.volumes" $part | nindent 8 }}
        {{- range $pool.volumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $pool.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ $pool.volumeSize }} }
---
# Nothing calls an executor, but a StatefulSet needs a Service.
apiVersion: v1
kind: Service
metadata: {{- include "retake.metadata" $part | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "retake.selector" $part | nindent 4 }}
  ports:
    - { name: metrics, port: 7235, targetPort: metrics }
---
{{ include "retake.disruptionBudget" $part }}
{{- end }}
