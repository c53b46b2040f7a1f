libbpf_dep = dependency('libbpf', version: '>= 1.0')
clang = find_program('clang', native: true)
multiarch = run_command(clang, '-print-multiarch', check: false).stdout().strip()

# The kernel's and libbpf's headers are the build machine's: BPF code is the same for every processor.
bpf_object = custom_target(
  'bpf-programs',
  input: 'kernel/bpf/programs.c',
  output: 'programs.bpf.o',
  depfile: 'programs.bpf.d',
  command: [
    clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-ffreestanding',
    '-Wall', '-Wextra', '-Wshadow', '-Wno-missing-field-initializers',
    get_option('werror') ? ['-Werror'] : [],
    f'-DMACHINE_@machine@', '-I', meson.project_source_root(),
    '-idirafter', '/usr/include' / multiarch,
    '-ffile-prefix-map=@0@=.'.format(meson.project_source_root()), '-fdebug-compilation-dir=.',
    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)

collect_deps = [heap_dep, capture_dep, ptrace_dep, target_dep, libbpf_dep, cc.find_library('m')]
collect_dep = declare_dependency(
  dependencies: collect_deps,
  link_with: static_library(
    'collect',
    'ancestor.c',
  'changes.c',
    'chunks.c',
    'deaths.c',
    'family.c',
    'heaps.c',
    'kernel/capture.c',
    'kernel/items.c',
    'kernel/programs.c',
    'kernel/seat.c',
    'members.c',
    'memory.c',
    'model/account.c',
    'model/ask.c',
    'model/fatal.c',
    'model/governor.c',
    'model/poll.c',
    'model/process.c',
    'model/sample.c',
    'model/thread.c',
    'requests.c',
    'stop/calls.c',
    'stop/clocks.c',
    'stop/faults.c',
    'stop/sites.c',
    'stop/touch.c',
    'stop/trigger.c',
    'stops.c',
    'threads.c',
    'throttling.c',
    'timer.c',
    'totals.c',
    'tracer.c',
    'watch.c',
    'ways.c',
    'windows.c',
    custom_target(
      'bpf-bytes',
      input: bpf_object,
      output: 'programs_object.c',
      command: [embed, '@INPUT@'],
      capture: true,
    ),
    dependencies: collect_deps,
    # With this folder on the path, threads.h and memory.h would hide the C library's.
    implicit_include_directories: false,
  ),
)
