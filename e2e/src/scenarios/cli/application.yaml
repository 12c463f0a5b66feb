# Written as people write, in forms that the API server stores differently.
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, labels: {app: NAME}, creationTimestamp: null}
spec:
  selector: {matchLabels: {app: NAME}}
  strategy: {}
  template:
    metadata: {labels: {app: NAME}, annotations: {}}
    spec:
      hostNetwork: false
      serviceAccountName: NAME
      tolerations: []
      containers:
        - name: app
          image: app:1
          ports: [{containerPort: 80}]
          env:
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1}}
          readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
          volumeMounts: [{name: token, mountPath: /token, readOnly: false}]
      volumes:
        - {name: token, secret: {secretName: NAME, defaultMode: 0400}}
        - {name: scratch, emptyDir: {}}
status: {}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: NAME, labels: {app: NAME}}
spec:
  serviceName: NAME
  selector: {matchLabels: {app: NAME-db}}
  template:
    metadata: {labels: {app: NAME-db}}
    spec: {containers: [{name: db, image: db}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1000M}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: NAME, labels: {app: NAME}}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}}
---
apiVersion: v1
kind: Service
metadata: {name: NAME, labels: {app: NAME}}
spec: {selector: {app: NAME}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Secret
metadata: {name: NAME}
stringData: {key: value}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: NAME, annotations: {moorline.dev/settle: 1s}}
spec:
  propagateDeps: true
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: NAME}
    - {apiVersion: apps/v1, kind: StatefulSet, name: NAME}
    - {apiVersion: batch/v1, kind: CronJob, name: NAME}
    - {apiVersion: v1, kind: Service, name: NAME}
  placement:
    clusterAffinity: {clusterNames: [m1]}
    replicaScheduling: {replicaSchedulingType: Divided}
