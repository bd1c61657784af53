{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}
{{- $token := include "bisector.lastingSecret" (list . "-tokens" "token") }}
---
apiVersion: v1
kind: Secret
{{ include "bisector.metadata" (list . "service" "-tokens") }}
data:
  token: {{ $token | b64enc }}
  tokens: {{ printf "admin %s\n" $token | b64enc }}
{{- end }}
{{- if not (or .Values.redis.existingSecret .Values.redis.bundled.passwordSecret) }}
---
apiVersion: v1
kind: Secret
{{ include "bisector.metadata" (list . "redis" "-redis") }}
data:
  password: {{ include "bisector.lastingSecret" (list . "-redis" "password") | b64enc }}
{{- end }}
