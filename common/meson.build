embed = [find_program('python3', native: true), files('embed.py')]

base_deps = [dependency('libbsd'), dependency('libxxhash'), cc.find_library('m')]
base_dep = declare_dependency(
  include_directories: top_include,
  dependencies: base_deps,
  link_with: static_library(
    'base',
    'base/alloc.c',
    'base/args.c',
    'base/buffer.c',
    'base/clock.c',
    'base/error.c',
    'base/intern.c',
    'base/io.c',
    'base/log.c',
    'base/map.c',
    'base/procfs_stat.c',
    'base/sudo.c',
    'base/suggest.c',
    'base/symlinks.c',
    'base/text.c',
    'base/units.c',
    include_directories: top_include,
    dependencies: base_deps,
  ),
)

subdir('profile')
subdir('proto')
subdir('container')
subdir('complete')
