curl_dep = dependency('libcurl', version: '>= 7.62', required: get_option('fleet'))

if curl_dep.found()
  fleet_sources = files(
    'address.c',
    'ask.c',
    'book.c',
    'pieces.c',
    'push.c',
    'requests.c',
    'schema.c',
    'scope.c',
    'server.c',
    'slice.c',
    'source.c',
    'stream.c',
    'window_sums.c',
    'wire.c',
  )
else
  fleet_sources = files('absent.c')
endif

fleet_dep = declare_dependency(sources: fleet_sources, dependencies: curl_dep)
