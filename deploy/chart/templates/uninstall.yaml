{{- if .Values.uninstallHook }}
{{- $own := list . "uninstall" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "moorline.metadataOf" $own | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    # A Job that failed stays for a day, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ .Values.uninstallDeadlineSeconds | default 280 | int }}
  ttlSecondsAfterFinished: 86400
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
            - {name: MOORLINE_JOB, value: {{ include "moorline.nameOf" $own | quote }}}
            - {name: MOORLINE_ACCOUNT, value: {{ include "moorline.account" . | quote }}}
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          volumeMounts: {{- include "moorline.mounts" . | nindent 12 }}
      volumes: {{- include "moorline.volumes" . | nindent 8 }}
---
# The Job makes sure that the release is older than itself, and so the one that it was made for.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "moorline.metadataOf" $own | nindent 2 }}
rules:
  - {apiGroups: [batch], resources: [jobs], resourceNames: [{{ include "moorline.nameOf" $own | quote }}], verbs: [get]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ include "moorline.account" . | quote }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "moorline.metadataOf" $own | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "moorline.nameOf" $own }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "moorline.account" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
