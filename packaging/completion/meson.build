data_dir = get_option('datadir')

# bash and fish load a program's completion from a file of its name.
foreach program : ['profd', 'profctl']
  install_data('profd.bash', rename: program, install_dir: data_dir / 'bash-completion/completions')
  configure_file(
    input: 'profd.fish.in',
    output: program + '.fish',
    configuration: {'program': program},
    install_dir: data_dir / 'fish/vendor_completions.d',
  )
endforeach
install_data('profd.zsh', rename: '_profd', install_dir: data_dir / 'zsh/site-functions')
