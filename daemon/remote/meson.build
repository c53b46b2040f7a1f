remote_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'remote',
    'cache.c',
    'maps.c',
    'pagemap.c',
    'pages.c',
    'remote.c',
    'sweep.c',
    dependencies: base_dep,
  ),
)
