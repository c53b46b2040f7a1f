subdir('sys')
subdir('ipc')
subdir('store')
subdir('supervisor')
subdir('cmd')

if import('fs').exists('reader/meson.build')
  subdir('remote')
  subdir('native')
  subdir('python')
  subdir('tracer')
  subdir('reader')

  profd = executable(
    'profd',
    'main.c',
    cmd_sources,
    dependencies: [supervisor_dep, tracer_dep, reader_dep],
    install: true,
  )
endif
