{{- if or .Values.rbac.create (eq .Values.karmada.preset "host") }}
{{- $account := ternary .Release.Namespace .Values.karmada.namespace (eq .Values.karmada.preset "host") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorline
  namespace: {{ $account | quote }}
  labels: {{- include "moorline.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline
  labels: {{- include "moorline.labels" . | nindent 4 }}
rules:
  # Any kind can be a template. Moorline asks for metadata only, but RBAC cannot say that.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, clusterpropagationpolicies, overridepolicies, clusteroverridepolicies]
    verbs: [get, patch]
  # An override that is applied again while it is being deleted, and the policies that distribute CRDs.
  - apiGroups: [policy.karmada.io]
    resources: [overridepolicies, clusteroverridepolicies, clusterpropagationpolicies]
    verbs: [create, delete]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, patch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings/status, clusterresourcebindings/status]
    verbs: [patch]
  - apiGroups: [work.karmada.io]
    resources: [works]
    verbs: [get, create, update, patch, delete]
  # What is published in each namespace for its team.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [moorline-history{{ range until 16 }}, moorline-summary-{{ . }}{{ end }}]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [moorline]
    verbs: [get, patch, delete]
  {{- range .Values.rbac.templates }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [patch]
  {{- end }}
  {{- if or .Values.rbac.importCrds .Values.rbac.readMembers }}
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    verbs: [get]
  {{- end }}
  {{- if .Values.rbac.importCrds }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorline
  labels: {{- include "moorline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorline}
subjects:
  - {kind: ServiceAccount, name: moorline, namespace: {{ $account | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorline
  namespace: {{ .Values.karmada.namespace | quote }}
  labels: {{- include "moorline.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [moorline-findings{{ range until 8 }}, moorline-history-{{ . }}{{ end }}]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [moorline-tls]
    verbs: [get, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [moorline]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorline
  namespace: {{ .Values.karmada.namespace | quote }}
  labels: {{- include "moorline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorline}
subjects:
  - {kind: ServiceAccount, name: moorline, namespace: {{ $account | quote }}}
{{- end }}
