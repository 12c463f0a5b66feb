{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "moorline.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "moorline.selector" . | nindent 6 }}
{{- if .Values.controller.separate }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "moorline.metadataOf" (list . "controller") | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "moorline.controllerSelector" . | nindent 6 }}
{{- end }}
{{- end }}
