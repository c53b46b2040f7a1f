ptrace_deps = [sys_dep, ipc_dep, dependency('threads')]
ptrace_dep = declare_dependency(
  dependencies: ptrace_deps,
  link_with: static_library(
    'ptrace',
    'hold.c',
    'pause.c',
    f'registers_@machine@.c',
    'restart.c',
    'stop.c',
    'watchdog.c',
    dependencies: ptrace_deps,
  ),
)
