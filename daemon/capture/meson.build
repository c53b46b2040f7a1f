capture_deps = [remote_dep, target_dep]
capture_dep = declare_dependency(
  dependencies: capture_deps,
  link_with: static_library(
    'capture',
    'codes.c',
    'stack.c',
    'walk.c',
    dependencies: capture_deps,
  ),
)
