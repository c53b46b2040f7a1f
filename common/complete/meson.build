complete_dep = declare_dependency(
  dependencies: proto_dep,
  link_with: static_library('complete', 'complete.c', 'targets.c', dependencies: proto_dep),
)
