complete_dep = declare_dependency(
  dependencies: container_dep,
  link_with: static_library('complete', 'complete.c', 'targets.c', dependencies: container_dep),
)
