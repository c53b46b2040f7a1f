serve_dep = dependency('libmicrohttpd', version: '>= 0.9.71', required: get_option('serve'))
serve_sources = files('address.c', 'command.c', 'guard.c')
if serve_dep.found()
  serve_sources += files('list.c', 'metrics.c', 'page.c', 'reply.c', 'route.c', 'scrape.c', 'server.c', 'worker.c')
else
  serve_sources += files('absent.c')
endif
