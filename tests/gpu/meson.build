# Stand-ins for a driver's libraries. An interpreter loads one, so they have no sanitizer.
foreach name, source : {'nvidia-ml': 'nvml.c', 'cuda': 'cuda.c'}
  shared_library(name, source, soversion: 1, override_options: ['b_sanitize=none'])
endforeach
