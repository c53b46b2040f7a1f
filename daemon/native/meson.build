native_deps = [remote_dep, ipc_dep, dependency('libelf'), dependency('libdw')]
native_dep = declare_dependency(
  dependencies: native_deps,
  link_with: static_library('native', 'binary.c', 'shelf.c', 'unwind.c', dependencies: native_deps),
)
