export_sources = files(
  'amount.c',
  'calltree.c',
  'flame.c',
  'markup.c',
)

export_sources += custom_target(
  input: ['web/flame.css', 'web/flame.js', 'web/svg.css', 'web/svg.js'],
  output: 'web.c',
  command: [find_program('python3'), files('embed.py'), '@INPUT@'],
  capture: true,
)
