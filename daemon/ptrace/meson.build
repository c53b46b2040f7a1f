ptrace_deps = [sys_dep, ipc_dep]
ptrace_dep = declare_dependency(
  dependencies: ptrace_deps,
  link_with: static_library(
    'ptrace',
    f'registers_@machine@.c',
    'watchdog.c',
    dependencies: ptrace_deps,
  ),
)
