machine = host_machine.cpu_family()
assert(machine in ['x86_64', 'aarch64'], 'profd runs on x86-64 and aarch64')

subdir('sys')
subdir('ipc')
subdir('remote')
subdir('native')
subdir('python')
subdir('holders')
subdir('ptrace')
subdir('target')
subdir('capture')
subdir('heap')
subdir('collect')
subdir('inspector')
subdir('reader')
subdir('snapshot')
subdir('rollup')
subdir('gpu')
subdir('store')
subdir('supervisor')
subdir('cmd')

profd_deps = [complete_dep, supervisor_dep, collect_dep, inspector_dep, reader_dep, snapshot_dep, rollup_dep, gpu_dep]
profd = executable(
  'profd',
  'main.c',
  cmd_sources,
  dependencies: profd_deps,
  # With this folder on the path, sys/procfs.h would hide the C library's.
  implicit_include_directories: false,
  install: true,
)
