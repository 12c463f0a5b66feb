apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  name: production
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: web}
  overrideRules:
    - overriders:
        plaintext:
          - {operator: replace, path: /spec/template/spec/containers/0/env/0/value, value: production}
