{{- if .Values.uninstallHook }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "moorline.name" . | trunc 53 | trimSuffix "-" }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "moorline.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    # A Job that failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "moorline.labels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "moorline.pod" . | nindent 6 }}
      containers:
        - name: uninstall
          command: [moorline]
          args: [uninstall, --yes, {{ print "--moorline-namespace=" .Values.karmada.namespace | quote }}]
          {{- include "moorline.container" . | nindent 10 }}
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          volumeMounts:
            {{- include "moorline.kubeconfigMount" . | nindent 12 }}
      volumes:
        {{- include "moorline.kubeconfigVolume" . | nindent 8 }}
{{- end }}
