store_deps = [base_dep, dependency('sqlite3')]
store_dep = declare_dependency(
  dependencies: store_deps,
  link_with: static_library(
    'store',
    'catalogue.c',
    'chunks.c',
    'database.c',
    'levels.c',
    'marks.c',
    'schema.c',
    'sources.c',
    'space.c',
    dependencies: store_deps,
  ),
)
