target_deps = [sys_dep, ipc_dep, remote_dep]
target_dep = declare_dependency(
  dependencies: target_deps,
  link_with: static_library(
    'target',
    'debugfiles.c',
    'discovery.c',
    'files.c',
    'foreign.c',
    'fork_parent.c',
    'link.c',
    'page_list.c',
    'peers.c',
    'sourcefiles.c',
    'survey.c',
    'target.c',
    dependencies: target_deps,
  ),
)
