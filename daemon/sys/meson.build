sys_deps = [base_dep, dependency('libseccomp'), dependency('libcap')]
sys_dep = declare_dependency(
  dependencies: sys_deps,
  link_with: static_library(
    'sys',
    'cgroup.c',
    'folder.c',
    'kernel.c',
    'perf.c',
    'pidfd.c',
    'procfs.c',
    'sandbox.c',
    'spawn.c',
    'wakeup.c',
    dependencies: sys_deps,
  ),
)
