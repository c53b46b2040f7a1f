cli_deps = [base_dep, profile_dep, proto_dep, dependency('ncursesw'), dependency('zlib')]

subdir('export')

# All but the commands, so that tests can draw screens without a terminal.
cli_dep = declare_dependency(
  dependencies: cli_deps,
  link_with: static_library(
    'cli',
    export_sources,
    'query/answer.c',
    'query/explain.c',
    'query/filter.c',
    'query/host.c',
    'query/metric.c',
    'query/moment.c',
    'query/period.c',
    'query/rss.c',
    'query/table.c',
    'source/daemon.c',
    'source/feed.c',
    'source/file.c',
    'source/progress.c',
    'source/source.c',
    'view/canvas.c',
    'view/code.c',
    'view/code_open.c',
    'view/code_text.c',
    'view/grid.c',
    'view/listing.c',
    'view/numbers.c',
    'view/recording.c',
    'view/report.c',
    'view/rows.c',
    'view/summary.c',
    'view/terminal.c',
    'view/top.c',
    'view/top_draw.c',
    dependencies: cli_deps,
  ),
)

profctl = executable(
  'profctl',
  'main.c',
  'cmd/annotate.c',
  'cmd/export.c',
  'cmd/inquiry.c',
  'cmd/options.c',
  'cmd/ps.c',
  'cmd/report.c',
  'cmd/reset.c',
  'cmd/selection.c',
  'cmd/status.c',
  'cmd/suggest.c',
  'cmd/top.c',
  dependencies: cli_dep,
  install: true,
)
