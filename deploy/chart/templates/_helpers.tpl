{{- define "moorline.name" -}}
{{- ternary .Release.Name (print .Release.Name "-moorline") (contains "moorline" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "moorline.selector" -}}
app.kubernetes.io/name: moorline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
{{- end }}

{{/* The Pods of a separate controller. */}}
{{- define "moorline.controllerSelector" -}}
{{ include "moorline.selector" . | replace "component: server" "component: controller" }}
{{- end }}

{{- define "moorline.labels" -}}
app.kubernetes.io/name: moorline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "moorline.metadata" -}}
name: {{ include "moorline.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "moorline.labels" . | nindent 2 }}
{{- end }}

{{/* The name of one more object: a list of the top context and a suffix. */}}
{{- define "moorline.nameOf" -}}
{{ include "moorline.name" (first .) | trunc (int (sub 62 (len (last .)))) | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "moorline.metadataOf" -}}
name: {{ include "moorline.nameOf" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "moorline.labels" (first .) | nindent 2 }}
{{- end }}

{{/* The kubeconfig Secret and its key, as YAML. The Secret is empty when the Pod uses its own credentials. */}}
{{- define "moorline.kubeconfig" -}}
{{- $k := .Values.karmada }}
{{- $secrets := dict
      "helm" (printf "%s-kubeconfig" $k.name)
      "operator" (printf "%s%s-admin-config" $k.name (ternary "" "-karmada" (contains "karmada" $k.name)))
      "karmadactl" "karmada-controller-manager-config"
      "scripts" "karmada-controller-manager-config" -}}
secret: {{ $k.kubeconfig.secret | default (get $secrets $k.preset) | quote }}
key: {{ $k.kubeconfig.key | default (ternary "kubeconfig" "karmada.config" (has $k.preset (list "helm" "host"))) | quote }}
{{- end }}

{{/* The Pods' ServiceAccount in the host cluster. Its UID tells this installation from the next. */}}
{{- define "moorline.account" -}}
{{ ternary "moorline" (include "moorline.nameOf" (list . "pods")) (empty (include "moorline.kubeconfig" . | fromYaml).secret) }}
{{- end }}

{{/* What the servers' Pods and the uninstall Job's have in common. */}}
{{- define "moorline.pod" -}}
serviceAccountName: {{ include "moorline.account" . }}
{{- /* The API server fills in this alias, which would outlast a rollback to a chart that names no account. */}}
serviceAccount: {{ include "moorline.account" . }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "moorline.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - {name: MOORLINE_INSTALLATION_TOKEN, value: /etc/installation/token}
  {{- if (include "moorline.kubeconfig" . | fromYaml).secret }}
  - {name: KUBECONFIG, value: /etc/karmada/kubeconfig}
  {{- end }}
{{- end }}

{{- define "moorline.mounts" -}}
{{- if (include "moorline.kubeconfig" . | fromYaml).secret -}}
- {name: kubeconfig, mountPath: /etc/karmada, readOnly: true}
{{ end -}}
- {name: installation, mountPath: /etc/installation, readOnly: true}
{{- end }}

{{- define "moorline.volumes" -}}
{{- $kubeconfig := include "moorline.kubeconfig" . | fromYaml }}
{{- if $kubeconfig.secret -}}
- name: kubeconfig
  secret:
    secretName: {{ $kubeconfig.secret | quote }}
    items: [{key: {{ $kubeconfig.key | quote }}, path: kubeconfig}]
{{ end -}}
- name: installation
  projected:
    # No server takes a token for this audience.
    sources: [{serviceAccountToken: {audience: moorline.dev/installation, path: token}}]
{{- end }}

{{/* A Deployment's spec, up to its containers: a list of the top context and the Pods' labels. */}}
{{- define "moorline.servers" -}}
{{- $selector := last . }}
{{- with first . -}}
replicas: {{ .Values.replicas }}
strategy:
  rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
selector:
  matchLabels: {{- $selector | nindent 4 }}
template:
  metadata:
    labels: {{- $selector | nindent 6 }}
    {{- with .Values.podAnnotations }}
    annotations: {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    {{- include "moorline.pod" . | nindent 4 }}
    {{- if (include "moorline.kubeconfig" . | fromYaml).secret }}
    automountServiceAccountToken: false
    {{- end }}
    {{- with .Values.affinity }}
    affinity: {{- toYaml . | nindent 6 }}
    {{- end }}
    topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- $selector | nindent 12 }}
      {{- end }}
{{- end }}
{{- end }}

{{- define "moorline.controller" -}}
- name: controller
  command: [moorline-controller]
  args:
    - --probe-listen=:8081
    - {{ print "--namespace=" .Values.karmada.namespace | quote }}
    - {{ print "--log-level=" .Values.logLevel | quote }}
    - --qps={{ int .Values.controller.qps }}
    {{- range .Values.controller.extraArgs }}
    - {{ quote . }}
    {{- end }}
  {{- include "moorline.container" . | nindent 2 }}
  ports:
    - {name: controller, containerPort: 8081}
  {{- include "moorline.liveness" "controller" | nindent 2 }}
  {{- /* A sidecar that is not ready would take the webhook out of the Service. */}}
  {{- if .Values.controller.separate }}
  {{- include "moorline.readiness" "controller" | nindent 2 }}
  {{- end }}
  resources: {{- toYaml .Values.controller.resources | nindent 4 }}
  volumeMounts: {{- include "moorline.mounts" . | nindent 4 }}
{{- end }}

{{- define "moorline.liveness" -}}
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  timeoutSeconds: 5
{{- end }}

{{- define "moorline.readiness" -}}
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  periodSeconds: 5
  timeoutSeconds: 3
{{- end }}
