# Argo CD waits for a deletion only between sync waves, and prunes the highest wave first. Give each override
# `argocd.argoproj.io/sync-wave: "-1"`: it is then created before its policy, and pruned after the policy is gone.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  source: {repoURL: https://git.example.com/shop.git, path: karmada, targetRevision: main}
  destination: {name: karmada, namespace: shop}
  syncPolicy:
    automated: {prune: true}
    # Otherwise it prunes before it applies, and a renamed policy or template is gone for a moment.
    syncOptions: [PruneLast=true]
    # A change to a policy that is still terminating is refused, and succeeds on a later try.
    retry: {limit: 5}
