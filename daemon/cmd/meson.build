cmd_sources = files(
  'arguments.c',
  'attach.c',
  'command.c',
  'complete.c',
  'control.c',
  'doctor.c',
  'launch.c',
  'lineage.c',
  'lone.c',
  'probe.c',
  'relay.c',
  'run.c',
)
