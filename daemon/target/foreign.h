/* Opens a file whose name comes from a target. The name may be a lie, or a trap. */
#pragma once

#include "daemon/sys/procfs.h"

/* Among the four ids of a proc_status. */
#define FILESYSTEM_ID 3

/*
 * Gives a regular file within `root` that the user of `status` may read, or -1. It changes the
 * rights of the calling thread alone.
 */
int foreign_open(int root, const struct proc_status *status, const char *path);

/* The same, and with a file it gives the age of its path; see symlinks_newest_ns. */
int foreign_open_dated(int root, const struct proc_status *status, const char *path,
		       int64_t *out_linked_ns);
