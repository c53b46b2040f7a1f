/* The memory that a process's cgroup has and may have, under cgroup v1 or v2. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CGROUP_PATH_BYTES 512

struct cgroup_memory {
	char path[CGROUP_PATH_BYTES]; /* within its hierarchy, and cut to fit */
	uint64_t used_bytes;	      /* with the page cache and the kernel's own */
	uint64_t limit_bytes;	      /* 0 for none */
};

/*
 * Describes whichever of the process's cgroup and those above it has the lowest limit, or its own
 * if none has one. `dir` is its folder in /proc. False if no memory controller can be seen.
 */
MUST_CHECK bool cgroup_read_memory(int dir, pid_t pid, struct cgroup_memory *out);
