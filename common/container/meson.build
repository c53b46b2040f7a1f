containerd_messages = custom_target(
  input: 'containerd.proto',
  output: ['containerd.pb-c.c', 'containerd.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

container_deps = [proto_dep, dependency('libprotobuf-c')]
container_dep = declare_dependency(
  dependencies: container_deps,
  link_with: static_library(
    'container',
    'conmon.c',
    'container.c',
    'finder.c',
    'grpc.c',
    'monitor.c',
    'shim.c',
    containerd_messages,
    dependencies: container_deps,
  ),
)
