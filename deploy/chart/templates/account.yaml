{{- if (include "moorline.kubeconfig" . | fromYaml).secret }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "moorline.metadataOf" (list . "pods") | nindent 2 }}
{{- end }}
