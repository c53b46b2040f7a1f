# systemd looks below both /usr and /usr/local, and never in a multiarch folder.
unit_dir = 'lib/systemd/system'

configure_file(
  input: 'profd.service.in',
  output: 'profd.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: unit_dir,
)
install_data('profd.socket', install_dir: unit_dir)
install_data('profd.sysusers', rename: 'profd.conf', install_dir: 'lib/sysusers.d')
meson.add_install_script('install-config', files('profd.conf'))

# A package, since type checkers take a lone module to be untyped.
python = import('python').find_installation('python3', required: false)
if python.found()
  install_data(
    ['profd.py', 'py.typed'],
    rename: ['__init__.py', 'py.typed'],
    install_dir: python.get_install_dir(pure: true) / 'profd',
  )
endif
