proto_deps = [base_dep, dependency('jansson')]
proto_dep = declare_dependency(
  dependencies: proto_deps,
  link_with: static_library('proto', 'client.c', 'places.c', 'protocol.c', dependencies: proto_deps),
)
