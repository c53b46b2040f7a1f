inspector_deps = [collect_dep, heap_dep, capture_dep, ptrace_dep, target_dep]
inspector_dep = declare_dependency(
  dependencies: inspector_deps,
  link_with: static_library('inspector', 'inspector.c', dependencies: inspector_deps),
)
