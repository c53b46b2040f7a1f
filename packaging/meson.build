# systemd looks below both /usr and /usr/local, and never in a multiarch folder.
unit_dir = 'lib/systemd/system'

configure_file(
  input: 'profd.service.in',
  output: 'profd.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: unit_dir,
)
if serve_dep.found()
  configure_file(
    input: 'profd-serve.service.in',
    output: 'profd-serve.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: unit_dir,
  )
endif
if curl_dep.found()
  configure_file(
    input: 'profd-push.service.in',
    output: 'profd-push.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: unit_dir,
  )
endif
install_data('profd.socket', install_dir: unit_dir)
install_data('profd.sysusers', rename: 'profd.conf', install_dir: 'lib/sysusers.d')
meson.add_install_script('install-config', files('profd.conf'))

# The module goes where the system's Python looks below the prefix, if it looks there at all.
module_dir = get_option('datadir') / 'profd/python'
python = find_program('/usr/bin/python3', 'python3', required: false)
if python.found()
  listing = 'import site; print(*reversed(site.getsitepackages()), sep=chr(10))'
  foreach folder : run_command(python, '-c', listing, check: false).stdout().split('\n')
    if folder.startswith(get_option('prefix') / 'lib')
      module_dir = folder
    endif
  endforeach
endif
# As a package, since type checkers take a lone module to be untyped.
install_data(
  ['profd.py', 'py.typed'],
  rename: ['__init__.py', 'py.typed'],
  install_dir: module_dir / 'profd',
)

subdir('completion')
# A sanitizer's library would have to come with them.
if get_option('b_sanitize') == 'none'
  subdir('release')
endif
