/*
 * Opens a file by a name that the reader found in a target's binary, and so cannot be trusted: only
 * inside the target's root, only with its user's rights, and only an ELF file or C from Cython.
 */
#pragma once

#include "daemon/sys/procfs.h"

/* `dir` is the process's folder in /proc. Returns a read-only descriptor, or -1. */
int debugfiles_open(int dir, const struct proc_status *status, const char *path);
