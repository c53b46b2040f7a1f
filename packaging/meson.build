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
