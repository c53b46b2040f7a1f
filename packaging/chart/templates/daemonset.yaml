{{- if ne (empty .Values.push.url) (empty .Values.push.secret) }}
{{- fail "push needs both push.url and push.secret, the name of a Secret with the key \"credentials\"" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "profd.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "profd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "profd.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        kubectl.kubernetes.io/default-container: profd
        # New rules replace the pods one by one, so a mistake in them stops at the first node.
        checksum/config: {{ include "profd.conf" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: profd
          {{- include "profd.image" . | nindent 10 }}
          command: [profd, serve]
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                # To attach, and to read a process's memory and mapped files.
                - SYS_PTRACE
                - DAC_READ_SEARCH
                - CHECKPOINT_RESTORE
                # To sample in the kernel, and to read seccomp filters before --heap.
                - PERFMON
                - BPF
                - IPC_LOCK
                # For readers to give up everything, and to end one that hangs.
                - SETUID
                - SETGID
                - SETPCAP
                - KILL
                # To keep stops short on a busy node.
                - SYS_NICE
                {{- range .Values.extraCapabilities }}
                - {{ . }}
                {{- end }}
            {{- range $key := list "seccompProfile" "appArmorProfile" "seLinuxOptions" }}
            {{- with get $.Values $key }}
            {{ $key }}: {{ toJson . }}
            {{- end }}
            {{- end }}
          resources: {{ toJson .Values.resources }}
          # Migrating a large store to a newer schema can take minutes.
          startupProbe:
            exec: {command: [profctl, status]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          livenessProbe:
            exec: {command: [profctl, status]}
            periodSeconds: 60
            timeoutSeconds: 20
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: socket, mountPath: /run/profd}
            - {name: scratch, mountPath: /tmp}
            - {name: history, mountPath: /var/lib/profd}
            - {name: config, mountPath: /etc/profd, readOnly: true}
        {{- if .Values.serve.secret }}
        - name: serve
          {{- include "profd.client" . | nindent 10 }}
          command: [profctl, serve, --listen, ":{{ .Values.serve.port }}", --token-file, /etc/profd/serve/token]
          args: {{ toJson .Values.serve.args }}
          ports:
            - {name: http, containerPort: {{ .Values.serve.port }}}
          readinessProbe:
            tcpSocket: {port: http}
          resources: {{ toJson .Values.serve.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: socket, mountPath: /run/profd, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: serve, mountPath: /etc/profd/serve, readOnly: true}
        {{- end }}
        {{- if .Values.push.url }}
        - name: push
          {{- include "profd.client" . | nindent 10 }}
          command: [profctl, push, --to, {{ .Values.push.url | quote }}, --host, $(NODE_NAME), --credentials, /etc/profd/push/credentials]
          args: {{ toJson .Values.push.args }}
          resources: {{ toJson .Values.push.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: socket, mountPath: /run/profd, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: push, mountPath: /etc/profd/push, readOnly: true}
            - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
        {{- end }}
      volumes:
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: scratch
          emptyDir: {}
        - name: history
          hostPath: {path: {{ .Values.historyPath | quote }}, type: DirectoryOrCreate}
        - name: config
          configMap: {name: {{ include "profd.name" . | quote }}}
        {{- with .Values.serve.secret }}
        - name: serve
          secret: {secretName: {{ . | quote }}}
        {{- end }}
        {{- with .Values.push.secret }}
        - name: push
          secret: {secretName: {{ . | quote }}}
        - name: machine-id
          hostPath: {path: /etc/machine-id, type: File}
        {{- end }}
