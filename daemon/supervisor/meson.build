supervisor_deps = [proto_dep, sys_dep, ipc_dep, store_dep, dependency('libsystemd'), dependency('inih')]
# What reads a client's request; the fuzzer builds these with its own flags.
request_sources = files('naming.c', 'options.c', 'request.c')
supervisor_dep = declare_dependency(
  dependencies: supervisor_deps,
  link_with: static_library(
    'supervisor',
    request_sources,
    'access.c',
    'attach.c',
    'call.c',
    'config.c',
    'describe.c',
    'match.c',
    'methods.c',
    'persist.c',
    'pipeline.c',
    'recording.c',
    'registry.c',
    'roster.c',
    'scan.c',
    'select.c',
    'server.c',
    'supervisor.c',
    'target.c',
    dependencies: supervisor_deps,
  ),
)
