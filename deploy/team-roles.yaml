# Roles for a team that works in one namespace. Apply this file to Karmada. Then bind one of the first three with a
# RoleBinding in the team's namespace, and moorline-fleet-reader with a ClusterRoleBinding. docs/how-to/teams.md has the steps.
---
# Reads with fleet, status, explain, history, rollout status and plan. It sees no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-viewer
rules:
  - {apiGroups: [policy.karmada.io], resources: [propagationpolicies, overridepolicies, federatedresourcequotas], verbs: [get, list]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps, events, persistentvolumeclaims, pods, serviceaccounts, services], verbs: [list]}
  - {apiGroups: [apps, autoscaling, batch, networking.k8s.io, policy], resources: ["*"], verbs: [list]}
---
# Plans a change and gates it. That takes reading whatever it ships, Secrets too. It writes nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-pipeline
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
---
# Also writes policies and overrides, and runs cleanup, rebalance, release and rollout.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-developer
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [policy.karmada.io], resources: [propagationpolicies, overridepolicies], verbs: [get, watch, create, update, patch, delete]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, patch]}
  # The commands hand their entries for the history to the controller there.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [moorline-history], verbs: [patch]}
---
# What all three need outside the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-fleet-reader
rules:
  - {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list]}
  - {apiGroups: [policy.karmada.io], resources: [clusterpropagationpolicies, clusteroverridepolicies, clustertaintpolicies], verbs: [list]}
