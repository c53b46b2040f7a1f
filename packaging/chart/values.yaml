# See profd-kubernetes(7).

image:
  # packaging/build-image gives the image this name. Change it to where you have pushed it.
  repository: localhost/profd
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Whether to record the pods that have the annotation "profd/record: cpu" or "profd/record: heap".
optIn: true

# What else to record. Each entry is a [rule NAME] of profd.conf(5), and a list repeats its key:
#   shop:
#     namespace: prod
#     pod: shop-*
#     heap: true
#     label: [team=checkout]
rules: {}

# The [daemon] section of profd.conf(5), such as max-age or max-size.
settings: {}

# The folder on each node that holds its history. It outlasts the pod and the chart.
historyPath: /var/lib/profd

# Reports, pprof profiles and Prometheus metrics over HTTP. Off until it has a token.
serve:
  # The name of a Secret with the key "token".
  secret: ""
  port: 7763
  # Further flags of `profctl serve`.
  args: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {cpu: "1", memory: 512Mi}

# Sends each node's history to ClickHouse. Off until it has a URL and credentials.
push:
  url: ""
  # The name of a Secret with the key "credentials", which holds USER:PASSWORD. Its other keys
  # are files in /etc/profd/push, so args may be [--ca-file, /etc/profd/push/ca.crt].
  secret: ""
  # Further flags of `profctl push`.
  args: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {cpu: 500m, memory: 256Mi}

# The daemon has no CPU limit on purpose: if the kernel throttled it while it had a thread stopped,
# that thread would wait too. Its max-overhead bounds what it uses.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}

# For nodes where kernel.perf_event_paranoid is above 2, as on Debian and Ubuntu: [SYS_ADMIN].
extraCapabilities: []

seccompProfile: {type: RuntimeDefault}
# The runtimes' own profiles keep a container from looking at the node's other processes.
appArmorProfile: {type: Unconfined}
seLinuxOptions: {type: spc_t}

nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
