python_dep = declare_dependency(
  dependencies: [remote_dep, ipc_dep],
  link_with: static_library(
    'python',
    'code.c',
    'container.c',
    'instance.c',
    'layout.c',
    'lines.c',
    'object.c',
    'qualname.c',
    'runtime.c',
    'states.c',
    dependencies: [remote_dep, ipc_dep],
  ),
)
