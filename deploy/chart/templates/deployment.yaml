apiVersion: apps/v1
kind: Deployment
metadata: {{- include "moorline.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "moorline.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "moorline.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "moorline.pod" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "moorline.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: webhook
          command: [moorline-webhook]
          args:
            - --listen=:8443
            - --probe-listen=:8080
            - {{ print "--url=" (.Values.webhook.url | default (printf "https://%s.%s.svc:443" (include "moorline.name" .) .Release.Namespace)) | quote }}
            - {{ print "--namespace=" .Values.karmada.namespace | quote }}
            - {{ print "--log-level=" .Values.logLevel | quote }}
            - --drain=5s
            {{- if .Values.webhook.certificateSecret }}
            - --cert-dir=/etc/tls
            {{- end }}
            {{- range .Values.webhook.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- include "moorline.container" . | nindent 10 }}
          ports:
            - {name: admission, containerPort: 8443}
            - {name: webhook, containerPort: 8080}
          {{- include "moorline.probes" "webhook" | nindent 10 }}
          resources: {{- toYaml .Values.webhook.resources | nindent 12 }}
          volumeMounts:
            {{- include "moorline.kubeconfigMount" . | nindent 12 }}
            {{- if .Values.webhook.certificateSecret }}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
            {{- end }}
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
          {{- include "moorline.container" . | nindent 10 }}
          ports:
            - {name: controller, containerPort: 8081}
          {{- include "moorline.probes" "controller" | nindent 10 }}
          resources: {{- toYaml .Values.controller.resources | nindent 12 }}
          volumeMounts:
            {{- include "moorline.kubeconfigMount" . | nindent 12 }}
      volumes:
        {{- include "moorline.kubeconfigVolume" . | nindent 8 }}
        {{- with .Values.webhook.certificateSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
