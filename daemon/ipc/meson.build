ipc_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'ipc',
    'control.c',
    'packet.c',
    'ring.c', 'template.c',
    dependencies: base_dep,
  ),
)
