{{- if not .Values.redis.existingSecret }}
{{- $redis := .Values.redis.bundled }}
apiVersion: v1
kind: Service
{{ include "bisector.metadata" (list . "redis" "-redis") }}
spec:
  selector: {{- include "bisector.selector" (list . "redis") | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "bisector.metadata" (list . "redis" "-redis") }}
spec:
  serviceName: {{ include "bisector.name" . }}-redis
  replicas: 1
  selector:
    matchLabels: {{- include "bisector.selector" (list . "redis") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bisector.selector" (list . "redis") | nindent 8 }}
    spec:
      {{- include "bisector.podSecurity" . | nindent 6 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $redis.nodeSelector }}
      tolerations: {{ toJson $redis.tolerations }}
      containers:
        - name: redis
          image: {{ $redis.image | quote }}
          {{- include "bisector.containerSecurity" . | nindent 10 }}
          workingDir: /data
          # The settings come on standard input, to keep the password out of the arguments.
          command:
            - sh
            - -c
            - |
              exec redis-server - <<END
              port 6379
              requirepass "$REDIS_PASSWORD"
              appendonly yes
              appendfsync always
              save ""
              maxmemory {{ $redis.maxmemory }}
              maxmemory-policy noeviction
              END
          env:
            - {{- include "bisector.redisPassword" . | nindent 14 }}
          ports:
            - {name: redis, containerPort: 6379}
          # No liveness probe: killing a Redis that is loading or syncing would only prolong the outage.
          readinessProbe:
            exec:
              command: [sh, -c, 'REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli -p 6379 ping | grep -q PONG']
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{ toJson $redis.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
  # The claim outlives `helm uninstall`.
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $redis.storageClass }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ $redis.storage }}}
{{- end }}
