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
    - ports: [{port: webhook}, {port: controller}]
      from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- end }}
