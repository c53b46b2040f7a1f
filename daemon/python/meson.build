python_dep = declare_dependency(
  dependencies: [remote_dep, ipc_dep],
  link_with: static_library(
    'python',
    'code.c',
    'layout.c',
    'lines.c',
    'object.c',
    'qualname.c',
    'runtime.c',
    dependencies: [remote_dep, ipc_dep],
  ),
)
