subdir('agent')

heap_deps = [sys_dep, ipc_dep, remote_dep, ptrace_dep, target_dep]
heap_dep = declare_dependency(
  dependencies: heap_deps,
  link_with: static_library(
    'heap',
    'agent_memory.c',
    'budget.c',
    'drain.c',
    'filter_code.c',
    'filters.c',
    'inject.c',
    'sampler.c',
    agent_source,
    dependencies: heap_deps,
  ),
)
