scdoc = find_program('scdoc')

pages = [
  'profctl.1',
  'profd.8',
  'profd.conf.5',
  'profd-containers.7',
  'profd-exits.7',
  'profd-fleet.7',
  'profd-formats.7',
  'profd-gpu.7',
  'profd-install.7',
  'profd-kubernetes.7',
  'profd-memory.7',
  'profd-page.7',
  'profd-protocol.7',
  'profd-python.3',
  'profd-recipes.7',
  'profd-requests.7',
  'profd-safety.7',
  'profd-waits.7',
]

foreach page : pages
  custom_target(
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
