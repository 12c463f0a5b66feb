{{- if .Values.controller.separate }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "moorline.metadataOf" (list . "controller") | nindent 2 }}
spec:
  {{- include "moorline.servers" (list . (include "moorline.controllerSelector" .)) | nindent 2 }}
      containers: {{- include "moorline.controller" . | nindent 8 }}
      volumes: {{- include "moorline.volumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "moorline.metadataOf" (list . "controller") | nindent 2 }}
spec:
  selector: {{- include "moorline.controllerSelector" . | nindent 4 }}
  ports:
    - {name: controller, port: 8081, targetPort: controller}
{{- end }}
