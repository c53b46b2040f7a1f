project(
  'profd',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPROFD_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion',
  '-Wshadow',
  '-Wformat=2',
  '-Wvla',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-fsigned-char',
  '-fstack-protector-strong',
  language: 'c',
)
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

# Includes are spelled from the top: "common/base/error.h".
top_include = include_directories('.')

subdir('common')
subdir('daemon')
subdir('cli')
subdir('man')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
