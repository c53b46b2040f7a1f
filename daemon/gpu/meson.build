gpu_deps = [sys_dep, ipc_dep, dependency('dl')]
gpu_dep = declare_dependency(
  dependencies: gpu_deps,
  link_with: static_library('gpu', 'drm.c', 'fdinfo.c', 'nvml.c', 'poller.c', dependencies: gpu_deps),
)
