{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "moorline.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "moorline.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: admission}]
      from: {{ toJson .Values.networkPolicy.admissionFrom }}
    # The controller checks that the webhook does not hang, and an upgraded webhook that no old one is left.
    - ports: [{port: admission}]
      from:
        - podSelector:
            matchLabels: {{- include "moorline.selector" . | nindent 14 }}
        {{- if .Values.controller.separate }}
        - podSelector:
            matchLabels: {{- include "moorline.controllerSelector" . | nindent 14 }}
        {{- end }}
    - ports: [{port: webhook}, {port: controller}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- if .Values.controller.separate }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "moorline.metadataOf" (list . "controller") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "moorline.controllerSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: controller}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- end }}
{{- end }}
