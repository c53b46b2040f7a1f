# The agent runs in other programs: no library, no floating point, and tail calls that are real.
agent_machine_args = {
  'x86_64': [],
  'aarch64': ['-mbranch-protection=none', '-mno-outline-atomics'],
}[machine]
agent_elf = executable(
  'agent.elf',
  'boot.c',
  'header.c',
  'hooks_mapping.c',
  'hooks_native.c',
  'hooks_process.c',
  'hooks_python.c',
  'log.c',
  'patch.c',
  'question.c',
  'sample.c',
  'tracked.c',
  include_directories: top_include,
  c_args: [
    '-O2',
    '-fPIC',
    '-ffreestanding',
    '-fno-asynchronous-unwind-tables',
    '-fno-jump-tables',
    '-fno-lto',
    '-fno-sanitize=all',
    '-fno-stack-protector',
    '-fomit-frame-pointer',
    '-foptimize-sibling-calls',
    '-fvisibility=hidden',
    '-mgeneral-regs-only',
    '-Wno-unused-parameter',
    agent_machine_args,
  ],
  link_args: [
    '-nostdlib',
    '-static',
    '-no-pie',
    '-fno-sanitize=all',
    '-Wl,--build-id=none,--no-relax,-z,norelro,-T,' + meson.current_source_dir() / 'agent.ld',
  ],
  link_depends: 'agent.ld',
  override_options: ['b_coverage=false', 'b_lto=false', 'b_pie=false', 'b_sanitize=none'],
)
agent_image = custom_target(
  input: agent_elf,
  output: 'agent.bin',
  command: [find_program('objcopy'), '-O', 'binary', '-j', '.text', '@INPUT@', '@OUTPUT@'],
)
agent_source = custom_target(
  input: agent_image,
  output: 'agent_image.c',
  command: [find_program('python3'), files('embed_image.py'), '@INPUT@'],
  capture: true,
)
