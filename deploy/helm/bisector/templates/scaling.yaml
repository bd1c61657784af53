apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "bisector.metadata" (list . "service" "") }}
spec:
  maxUnavailable: 1
  # While Redis is down no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "bisector.selector" (list . "service") | nindent 6 }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "bisector.metadata" (list . "service" "") }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "bisector.name" . }}}
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuPercent }}}
  behavior:
    # One index build is a burst that more replicas would not shorten.
    scaleUp: {stabilizationWindowSeconds: 60}
    # A new replica has to load its projects, so keep the warm ones for a while.
    scaleDown: {stabilizationWindowSeconds: 600}
{{- end }}
