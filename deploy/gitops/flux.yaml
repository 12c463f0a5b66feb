# Flux applies first, then prunes, and does not wait for what it pruned. A renamed policy therefore has its successor
# in place, and a pair that is pruned together falls within `settle`.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: shop}
  path: ./karmada
  interval: 10m
  # A change to a policy that is still terminating is refused, and succeeds on a later try.
  retryInterval: 30s
  prune: true
  kubeConfig:
    secretRef: {name: karmada-kubeconfig, key: kubeconfig}
