{{- define "profd.name" -}}
{{ ternary .Release.Name (print .Release.Name "-profd") (contains "profd" .Release.Name) }}
{{- end }}

{{- define "profd.selector" -}}
app.kubernetes.io/name: profd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "profd.metadata" -}}
name: {{ include "profd.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "profd.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "profd.image" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* The lines of one section of profd.conf. toJson keeps a large number from getting an exponent. */}}
{{- define "profd.keys" -}}
{{- range $key, $given := . }}
{{- range $value := ternary $given (list $given) (kindIs "slice" $given) }}
{{- if kindIs "bool" $value }}
{{ $key }} = {{ ternary "yes" "no" $value }}
{{- else if kindIs "string" $value }}
{{ $key }} = "{{ $value }}"
{{- else }}
{{ $key }} = {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "profd.conf" -}}
[daemon]
{{- include "profd.keys" .Values.settings }}
{{- if .Values.optIn }}

[rule opt-in-cpu]
annotation = profd/record=cpu

[rule opt-in-heap]
annotation = profd/record=heap
heap = yes
{{- end }}
{{- range $name, $rule := .Values.rules }}

[rule {{ $name }}]
{{- include "profd.keys" $rule }}
{{- end }}
{{- end }}

{{/* serve and push only read from the socket, which the image's group profd may. */}}
{{- define "profd.client" -}}
{{ include "profd.image" . }}
securityContext:
  runAsNonRoot: true
  runAsUser: 7764
  runAsGroup: 7763
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
env:
  - name: NODE_NAME
    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
{{- end }}
