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
    # The controller checks that the webhook does not hang.
    - ports: [{port: admission}]
      from:
        - podSelector:
            matchLabels: {{- include (ternary "moorline.selector" "moorline.controllerSelector" (not .Values.controller.separate)) . | nindent 14 }}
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
