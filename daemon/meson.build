subdir('sys')
subdir('ipc')
