subdir('agent')
subdir('sys')
subdir('ipc')
subdir('remote')
subdir('native')
subdir('python')
subdir('tracer')
subdir('reader')
subdir('gpu')
subdir('store')
subdir('supervisor')
subdir('cmd')

profd = executable(
  'profd',
  'main.c',
  cmd_sources,
  dependencies: [complete_dep, supervisor_dep, tracer_dep, reader_dep, gpu_dep],
  install: true,
)
