# Programs that the Python tests in this folder run.
executable('make_profile', 'make_profile.c', dependencies: cli_dep)
executable('draw_top', 'draw_top.c', dependencies: cli_dep)
