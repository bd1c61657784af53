{{/* What the restricted Pod Security level asks of a pod and of a container. */}}
{{- define "bisector.podSecurity" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- range $key, $id := .Values.podIdentity }}
  {{ $key }}: {{ $id | int64 }}
  {{- end }}
{{- end }}

{{- define "bisector.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list ROOT NAME_SUFFIX KEY): the value that the release's Secret already has, or else a new one. */}}
{{- define "bisector.lastingSecret" -}}
{{- $root := first . -}}
{{- $stored := lookup "v1" "Secret" $root.Release.Namespace (print (include "bisector.name" $root) (index . 1)) -}}
{{- dig "data" (last .) "" $stored | b64dec | default (randAlphaNum 40) -}}
{{- end }}
