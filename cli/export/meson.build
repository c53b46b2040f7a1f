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
  'pack.c',
  'page_code.c',
  'page_data.c',
  'page_exits.c',
  'page_leaks.c',
  'page_samples.c',
  'pprof.c',
  'pstats.c',
  'saved.c',
  'series.c',
  'series_windows.c',
  'slow.c',
    'speedscope.c',
  'tracemalloc.c',
)

export_sources += custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

scripts = []
foreach name : ['page', 'picture']
  scripts += custom_target(
    input: 'web' / name + '.js',
    output: name + '.js',
    depfile: name + '.js.d',
    command: [embed[0], files('web/bundle.py'), '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
  )
endforeach

export_sources += custom_target(
  input: [scripts, 'web/base.css', 'web/flame/flame.css', 'web/page.css', 'web/picture.css'],
  output: 'web.c',
  command: [embed, '@INPUT@'],
  capture: true,
)
