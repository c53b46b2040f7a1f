apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "profd.metadata" . | nindent 2 }}
data:
  profd.conf: |
    {{- include "profd.conf" . | nindent 4 }}
