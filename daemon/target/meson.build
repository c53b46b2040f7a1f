target_deps = [sys_dep, ipc_dep, remote_dep]
target_dep = declare_dependency(
  dependencies: target_deps,
  link_with: static_library(
    'target',
    'debugfiles.c',
    'link.c',
    dependencies: target_deps,
  ),
)
