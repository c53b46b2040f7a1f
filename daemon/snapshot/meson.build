snapshot_deps = [reader_dep, holders_dep, dependency('jansson')]
snapshot_dep = declare_dependency(
  dependencies: snapshot_deps,
  link_with: static_library(
    'snapshot',
    'reader/answer.c',
    'reader/await_ages.c',
    'reader/census.c',
    'reader/dump.c',
    'reader/dump_describe.c',
    'reader/dump_locks.c',
    'reader/dump_read.c',
    'reader/holders.c',
    'reader/memory.c',
    'reader/sampled_blocks.c',
    'reader/snapshot.c',
    'reader/tasks.c',
    dependencies: snapshot_deps,
  ),
)
