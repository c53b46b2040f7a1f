native_deps = [
  remote_dep,
  ipc_dep,
  dependency('libelf'),
  dependency('libdw'),
  dependency('zlib'),
  meson.get_compiler('c').find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
native_dep = declare_dependency(
  dependencies: native_deps,
  link_with: static_library(
    'native',
    'atlas.c',
    'binary.c',
    'cython.c',
    'debugfile.c',
    'debuginfo.c',
    'demangle.c',
    f'guess_@machine@.c',
    'rule.c',
    'sections.c',
    'shelf.c',
    'spans.c',
    'symbols.c',
    'unwind.c',
    'unwinder.c',
    dependencies: native_deps,
  ),
)
