apiVersion: apps/v1
kind: Deployment
metadata: {{- include "moorline.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.controller.separate }}
  # The sidecar has no say in readiness, so this is its time to list the fleet before an old Pod goes.
  minReadySeconds: 10
  {{- end }}
  {{- include "moorline.servers" (list . (include "moorline.selector" .)) | nindent 2 }}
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
          {{- include "moorline.liveness" "webhook" | nindent 10 }}
          {{- include "moorline.readiness" "webhook" | nindent 10 }}
          resources: {{- toYaml .Values.webhook.resources | nindent 12 }}
          volumeMounts:
            {{- include "moorline.mounts" . | nindent 12 }}
            {{- if .Values.webhook.certificateSecret }}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
            {{- end }}
        {{- if not .Values.controller.separate }}
        {{- include "moorline.controller" . | nindent 8 }}
        {{- end }}
      volumes:
        {{- include "moorline.volumes" . | nindent 8 }}
        {{- with .Values.webhook.certificateSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
