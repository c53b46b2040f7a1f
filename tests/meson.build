# The Python tests are not meson's: tests/run runs both kinds.
subdir('bench')
subdir('cli')
subdir('fuzz')
subdir('gpu')
cmocka_dep = dependency('cmocka', required: false)
if cmocka_dep.found()
  subdir('unit')
endif
