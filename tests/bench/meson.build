executable('make_history', 'make_history.c', dependencies: profile_dep)
