cli_deps = [base_dep, profile_dep, proto_dep, dependency('ncursesw')]

# All but the commands, so that tests can draw screens without a terminal.
cli_dep = declare_dependency(
  dependencies: cli_deps,
  link_with: static_library(
    'cli',
    'export/collapsed.c',
    'export/envelope.c',
    'export/export.c',
    'export/output.c',
    'export/pstats.c',
    'export/saved.c',
    'query/answer.c',
    'query/explain.c',
    'query/filter.c',
    'query/graph.c',
    'query/metric.c',
    'query/rss.c',
    'query/table.c',
    'source/daemon.c',
    'source/feed.c',
    'source/file.c',
    'source/source.c',
    dependencies: cli_deps,
  ),
)

profctl = executable(
  'profctl',
  'main.c',
  'cmd/export.c',
  'cmd/inquiry.c',
  'cmd/options.c',
  'cmd/report.c',
  'cmd/reset.c',
  'cmd/suggest.c',
  dependencies: cli_dep,
  install: true,
)
