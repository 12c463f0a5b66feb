# Rendered from deploy/chart by deploy/render.sh. Apply it to Karmada, to run under Moorline's own identity.
---
# Source: moorline/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorline
  namespace: "karmada-system"
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
---
# Source: moorline/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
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
    resourceNames: [moorline-history, moorline-summary-0, moorline-summary-1, moorline-summary-2, moorline-summary-3, moorline-summary-4, moorline-summary-5, moorline-summary-6, moorline-summary-7, moorline-summary-8, moorline-summary-9, moorline-summary-10, moorline-summary-11, moorline-summary-12, moorline-summary-13, moorline-summary-14, moorline-summary-15]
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
  - apiGroups: ["apps"]
    resources: ["deployments","statefulsets","daemonsets","replicasets"]
    verbs: [patch]
  - apiGroups: ["batch"]
    resources: ["jobs","cronjobs"]
    verbs: [patch]
  - apiGroups: [""]
    resources: ["configmaps","services","persistentvolumeclaims"]
    verbs: [patch]
  - apiGroups: ["networking.k8s.io"]
    resources: ["ingresses"]
    verbs: [patch]
---
# Source: moorline/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorline
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorline}
subjects:
  - {kind: ServiceAccount, name: moorline, namespace: "karmada-system"}
---
# Source: moorline/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorline
  namespace: "karmada-system"
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [moorline-findings, moorline-history-0, moorline-history-1, moorline-history-2, moorline-history-3, moorline-history-4, moorline-history-5, moorline-history-6, moorline-history-7]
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
# Source: moorline/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorline
  namespace: "karmada-system"
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorline}
subjects:
  - {kind: ServiceAccount, name: moorline, namespace: "karmada-system"}
