reader_deps = [sys_dep, ipc_dep, native_dep, python_dep, profile_dep, dependency('jansson')]
reader_dep = declare_dependency(
  dependencies: reader_deps,
  link_with: static_library(
    'reader',
    'channel.c',
    'codes.c',
    'gpu.c',
    'image.c',
    'names.c',
    'probe.c',
    'reader.c',
    'rollup.c',
    'sample.c',
    'snapshot.c',
    'stillness.c',
    'steps.c',
    'tally.c',
    'timekind.c',
    'waits.c',
    'windows.c',
    dependencies: reader_deps,
  ),
)
