# For `kubectl debug --profile general --custom`. Only root keeps the profile's SYS_PTRACE.
securityContext:
  runAsUser: 0
  runAsNonRoot: false
env:
  - {name: PROFD_CONFIG, value: /etc/profd/pod.conf}
