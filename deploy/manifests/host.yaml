# Rendered from deploy/chart by deploy/render.sh. Apply it to the host cluster.
---
# Source: moorline/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: moorline
  namespace: "karmada-system"
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: moorline
      app.kubernetes.io/instance: "moorline"
      app.kubernetes.io/component: server
---
# Source: moorline/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorline-pods
  namespace: "karmada-system"
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
---
# Source: moorline/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: moorline
  namespace: "karmada-system"
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/component: server
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: webhook, port: 8080, targetPort: webhook}
    - {name: controller, port: 8081, targetPort: controller}
---
# Source: moorline/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: moorline
  namespace: "karmada-system"
  labels:
    app.kubernetes.io/name: moorline
    app.kubernetes.io/instance: "moorline"
    app.kubernetes.io/version: "0.2.0"
spec:
  # The sidecar has no say in readiness, so this is its time to list the fleet before an old Pod goes.
  minReadySeconds: 10
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: moorline
      app.kubernetes.io/instance: "moorline"
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: moorline
        app.kubernetes.io/instance: "moorline"
        app.kubernetes.io/component: server
    spec:
      serviceAccountName: moorline-pods
      serviceAccount: moorline-pods
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: moorline
              app.kubernetes.io/instance: "moorline"
              app.kubernetes.io/component: server
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: moorline
              app.kubernetes.io/instance: "moorline"
              app.kubernetes.io/component: server
      containers:
        - name: webhook
          command: [moorline-webhook]
          args:
            - --listen=:8443
            - --probe-listen=:8080
            - "--url=https://moorline.karmada-system.svc:443"
            - "--namespace=karmada-system"
            - "--log-level=info"
            - --drain=5s
          image: "moorline:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: MOORLINE_INSTALLATION_TOKEN, value: /etc/installation/token}
            - {name: KUBECONFIG, value: /etc/karmada/kubeconfig}
          ports:
            - {name: admission, containerPort: 8443}
            - {name: webhook, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: webhook}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: webhook}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 32Mi
          volumeMounts:
            - {name: kubeconfig, mountPath: /etc/karmada, readOnly: true}
            - {name: installation, mountPath: /etc/installation, readOnly: true}
        - name: controller
          command: [moorline-controller]
          args:
            - --probe-listen=:8081
            - "--namespace=karmada-system"
            - "--log-level=info"
            - --qps=100
          image: "moorline:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: MOORLINE_INSTALLATION_TOKEN, value: /etc/installation/token}
            - {name: KUBECONFIG, value: /etc/karmada/kubeconfig}
          ports:
            - {name: controller, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: controller}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 64Mi
          volumeMounts:
            - {name: kubeconfig, mountPath: /etc/karmada, readOnly: true}
            - {name: installation, mountPath: /etc/installation, readOnly: true}
      volumes:
        - name: kubeconfig
          secret:
            secretName: "karmada-kubeconfig"
            items: [{key: "kubeconfig", path: kubeconfig}]
        - name: installation
          projected:
            # No server takes a token for this audience.
            sources: [{serviceAccountToken: {audience: moorline.dev/installation, path: token}}]
