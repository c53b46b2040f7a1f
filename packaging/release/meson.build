# The two programs once more, linked to run on the libraries in ../lib/profd instead of the host's.
# packaging/build-release puts those beside them.
bundle_deps = base_dep.partial_dependency(compile_args: true, includes: true)
bundle_start = static_library(
  'bundle_start',
  'start.c',
  # It runs before there is a C library, and before anything is relocated.
  c_args: ['-ffreestanding', '-fno-stack-protector', '-U_FORTIFY_SOURCE', '-fvisibility=hidden'],
  override_options: ['b_coverage=false'],
  dependencies: bundle_deps,
)
bundle_link_args = ['-Wl,--no-dynamic-linker', '-Wl,--entry=bundle_entry']

executable(
  'profd',
  'roles.c',
  'data.c',
  objects: profd.extract_all_objects(recursive: false),
  dependencies: profd_deps,
  link_whole: bundle_start,
  link_args: [bundle_link_args, '-Wl,--wrap=execve,--wrap=setlocale'],
  pie: true,
)
executable(
  'profctl',
  'terminals.c',
  'data.c',
  objects: profctl.extract_all_objects(recursive: false),
  # The objects have the fleet's sources already.
  dependencies: [cli_dep, complete_dep, curl_dep, serve_dep],
  link_whole: bundle_start,
  link_args: [
    bundle_link_args,
    '-Wl,--wrap=setlocale,--wrap=setupterm,--wrap=newterm',
  ],
  pie: true,
)
