remote_dep = declare_dependency(
  dependencies: sys_dep,
  link_with: static_library(
    'remote',
    'cache.c',
    'chase.c',
    'maps.c',
    'pagemap.c',
    'pages.c',
    'pss.c',
    'remote.c',
    'sweep.c',
    dependencies: sys_dep,
  ),
)
