rollup_deps = [sys_dep, ipc_dep, profile_dep]
rollup_dep = declare_dependency(
  dependencies: rollup_deps,
  link_with: static_library('rollup', 'rollup.c', dependencies: rollup_deps),
)
