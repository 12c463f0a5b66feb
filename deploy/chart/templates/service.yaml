apiVersion: v1
kind: Service
metadata: {{- include "moorline.metadata" . | nindent 2 }}
spec:
  selector: {{- include "moorline.selector" . | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: webhook, port: 8080, targetPort: webhook}
    {{- if not .Values.controller.separate }}
    - {name: controller, port: 8081, targetPort: controller}
    {{- end }}
