chunk_messages = custom_target(
  input: 'chunk.proto',
  output: ['chunk.pb-c.c', 'chunk.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

profile_deps = [base_dep, dependency('libprotobuf-c'), dependency('libzstd')]
profile_dep = declare_dependency(
  dependencies: profile_deps,
  link_with: static_library(
    'profile',
    'chunk_decode.c',
    'chunk_encode.c',
    'column.c',
    'histogram.c',
    'merge.c',
    'profile.c',
    'request.c',
    'thin_deaths.c',
    chunk_messages,
    dependencies: profile_deps,
  ),
)
