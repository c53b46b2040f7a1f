export_sources = files(
  'amount.c',
  'callgraph.c',
  'callgrind.c',
  'calltree.c',
  'census.c',
  'chrometrace.c',
  'collapsed.c',
  'dot.c',
  'envelope.c',
  'export.c',
  'flame.c',
  'holders.c',
  'html.c',
  'markup.c',
  'memory.c',
  'outline.c',
  'output.c',
  'pprof.c',
  'pstats.c',
  'saved.c',
  'series.c',
  'speedscope.c',
  'tracemalloc.c',
)

export_sources += custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

export_sources += custom_target(
  input: [
    'web/charts.js',
    'web/flame.css',
    'web/flame.js',
    'web/parts.js',
    'web/report.css',
    'web/report.html',
    'web/report.js',
    'web/svg.css',
    'web/svg.js',
    'web/tables.js',
  ],
  output: 'web.c',
  command: [embed, '@INPUT@'],
  capture: true,
)
