/* Opens a source file that a target named. The name may be a lie, or a trap. */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

struct code_request {
	const char *path; /* absolute */
	int process_dir;  /* /proc/PID of the live process whose file it is; or -1 for the host's */
	uid_t reader;	  /* root opens only what this user could */
};

/*
 * Gives a regular file, without blocking, and without opening anything of another kind. For
 * `out_linked_ns`, see symlinks_newest_ns.
 */
MUST_CHECK bool code_open(const struct code_request *request, int *out_fd, int64_t *out_linked_ns,
			  struct error *err);
