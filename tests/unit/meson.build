model = files('model.c')

# Each is test_NAME.c, with [further sources, dependencies].
unit_tests = {
  'containers': [[], base_dep],
  'io': [[], base_dep],
  'text': [[], base_dep],
  'units': [[], base_dep],
  'merge': [model, profile_dep],
  'chunk': [model, profile_dep],
  'requests': [model, profile_dep],
  'histogram': [[], profile_dep],
  'deaths': [[], profile_dep],
  'fdinfo': [[], gpu_dep],
  'names': [[], [native_dep, base_dep]],
  'page_weights': [[], [python_dep, base_dep]],
  'waits': [[], [reader_dep, base_dep]],
  'request_bounds': [[], [reader_dep, base_dep]],
  'heap_pacing': [[], heap_dep],
  'filter_code': [[], heap_dep],
  'governor': [[], collect_dep],
  'account': [[], collect_dep],
  'ageing_clock': [[], supervisor_dep],
  'container_names': [[], supervisor_dep],
  'sandbox': [[], sys_dep],
}

foreach name, parts : unit_tests
  test(
    name,
    executable('test-' + name, 'test_@0@.c'.format(name), parts[0], dependencies: [cmocka_dep, parts[1]]),
    suite: 'unit',
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    timeout: 300,
  )
endforeach
