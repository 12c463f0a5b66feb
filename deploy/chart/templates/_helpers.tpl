{{- define "moorline.name" -}}
{{- ternary .Release.Name (print .Release.Name "-moorline") (contains "moorline" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "moorline.selector" -}}
app.kubernetes.io/name: moorline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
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

{{/* What the servers' Pod and the uninstall Job's have in common. */}}
{{- define "moorline.pod" -}}
{{- if (include "moorline.kubeconfig" . | fromYaml).secret -}}
automountServiceAccountToken: false
{{- else -}}
serviceAccountName: moorline
{{- end }}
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
{{- if (include "moorline.kubeconfig" . | fromYaml).secret }}
env:
  - {name: KUBECONFIG, value: /etc/karmada/kubeconfig}
{{- end }}
{{- end }}

{{- define "moorline.kubeconfigMount" -}}
{{- if (include "moorline.kubeconfig" . | fromYaml).secret -}}
- {name: kubeconfig, mountPath: /etc/karmada, readOnly: true}
{{- end }}
{{- end }}

{{- define "moorline.kubeconfigVolume" -}}
{{- $kubeconfig := include "moorline.kubeconfig" . | fromYaml }}
{{- if $kubeconfig.secret -}}
- name: kubeconfig
  secret:
    secretName: {{ $kubeconfig.secret | quote }}
    items: [{key: {{ $kubeconfig.key | quote }}, path: kubeconfig}]
{{- end }}
{{- end }}

{{- define "moorline.probes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  periodSeconds: 5
  timeoutSeconds: 3
{{- end }}
