{{- $name := include "bisector.name" . }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "bisector.metadata" (list . "service" "") }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "bisector.selector" (list . "service") | nindent 6 }}
  endpoints:
    - {port: metrics, interval: 15s}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "bisector.metadata" (list . "service" "") }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- /* The Operator names a job after its Service. */}}
  {{- .Files.Get "files/alerts.yaml" | replace `job="bisector"` (printf `job=%q, namespace=%q` $name .Release.Namespace) | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "bisector.metadata" (list . "service" "-dashboard") }}
    grafana_dashboard: "1"
data:
  bisector.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
