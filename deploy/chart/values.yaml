image:
  # No image is published under this name. Build deploy/Dockerfile, and name your copy here.
  repository: moorline
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

karmada:
  # How Karmada was installed, which decides the kubeconfig Secret that is mounted from this release's namespace:
  #   helm        <name>-kubeconfig, key kubeconfig
  #   operator    <name>-admin-config (with -karmada after a name that lacks the word), key karmada.config
  #   karmadactl  karmada-controller-manager-config, key karmada.config
  #   scripts     karmada-controller-manager-config, key karmada.config
  #   host        none: this cluster's API server is Karmada's too, and the Pod uses its own ServiceAccount
  preset: helm
  # The name of Karmada's Helm release, or of the operator's Karmada object.
  name: karmada
  # Either of these outranks the preset.
  kubeconfig:
    secret: ""
    key: ""
  # The namespace in Karmada's API server for Moorline's Secret, Lease, ConfigMap and ServiceAccount.
  namespace: karmada-system

rbac:
  # Renders Moorline's ServiceAccount and roles, which belong in Karmada's API server. The preset `host` implies it.
  create: false
  # The kinds from whose templates Moorline may remove a claim that Karmada left after a relabelling.
  templates:
    - apiGroups: [apps]
      resources: [deployments, statefulsets, daemonsets, replicasets]
    - apiGroups: [batch]
      resources: [jobs, cronjobs]
    - apiGroups: [""]
      resources: [configmaps, services, persistentvolumeclaims]
    - apiGroups: [networking.k8s.io]
      resources: [ingresses]
  # Lets import-crds read members through the cluster proxy, and write CRDs in Karmada.
  importCrds: false
  # Lets Moorline look through the cluster proxy whether a withdrawn copy is gone, and whether a custom resource owns data.
  readMembers: false

webhook:
  # Where Karmada's API server reaches the webhook. Defaults to this release's Service.
  url: ""
  # A kubernetes.io/tls Secret with a ca.crt, such as cert-manager writes. Without one Moorline issues its own.
  certificateSecret: ""
  extraArgs: []
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}

controller:
  # Runs the controller in a Deployment of its own, with as many replicas. As a sidecar, one that keeps crashing takes
  # its Pod's webhook out of the Service.
  separate: false
  # Most requests a second to Karmada's API server, apart from watches, Events and the Lease.
  qps: 100
  extraArgs: []
  # Request 16Mi and 4Mi for each 1,000 bindings, and set the limit to twice that. The uninstall Job gets the same.
  #   10,000: 56Mi and 112Mi    60,000: 256Mi and 512Mi    100,000: 416Mi and 832Mi
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}

logLevel: info

# Runs `moorline uninstall --yes` before the release is deleted.
uninstallHook: true
# The Job is stopped after this long. Keep it under Helm's --timeout, which is 5 minutes unless you raise both.
uninstallDeadlineSeconds: 280

podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # NetworkPolicy peers. An empty list lets everyone in on that port.
  admissionFrom: []
  metricsFrom: []

serviceMonitor:
  enabled: false
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
