# Each is NAME.c with its seeds in corpus/NAME, and lists what it links.
harnesses = {
  'chase': [reader_dep],
  'chunk': [profile_dep],
  'grpc': [container_dep],
  'items': [collect_dep],
  'lines': [python_dep],
  'pickle': [cli_dep],
  'request': [supervisor_dep],
  'walk': [capture_dep, python_dep],
}

foreach name, deps : harnesses
  source = name + '.c'
  test(
    name,
    executable('replay-' + name, source, 'replay.c', dependencies: [base_dep, deps]),
    args: meson.current_source_dir() / 'corpus' / name,
    suite: 'corpus',
    timeout: 300,
  )
  if cc.get_id() == 'clang'
    executable(
      'fuzz-' + name,
      source,
      dependencies: [base_dep, deps],
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endif
endforeach
