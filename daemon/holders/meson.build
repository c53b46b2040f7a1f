holders_dep = declare_dependency(
  dependencies: python_dep,
  link_with: static_library(
    'holders',
    'graph.c',
    'index.c',
    'places.c',
    'references.c',
    'rows.c',
    'stale.c',
    'steps.c',
    'traits.c',
    'tree.c',
    dependencies: python_dep,
  ),
)
