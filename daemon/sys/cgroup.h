/* The memory and CPU time that a process's cgroups have and may have, under cgroup v1 or v2. */
#pragma once

#include "common/base/macro.h"
#include "common/base/vec.h"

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

/* A cgroup with a limit on its CPU time, and its counts since it was made. */
struct cgroup_quota {
	char path[CGROUP_PATH_BYTES];
	uint64_t millicores;
	uint64_t periods, throttled_periods; /* in which it ran; and ran out of its quota */
	uint64_t throttled_ns;		     /* summed over the CPUs on which it was held back */
};

typedef VEC(struct cgroup_quota) cgroup_quota_vec;

/* The text that names a process's cgroups, or NULL. The caller frees it. */
char *cgroup_list(int dir);
/* Appends those of the listed cgroup and its ancestors that have a quota, from the innermost. */
void cgroup_read_quotas(const char *list, int dir, pid_t pid, cgroup_quota_vec *out);

struct cgroup_oom {
	uint64_t kills;	      /* of processes in the listed cgroup, since it was made */
	uint64_t limit_bytes; /* the lowest of it and its ancestors; 0 for none */
};

/* The process may have gone. All zeroes if no memory controller can be seen. */
struct cgroup_oom cgroup_read_oom(const char *list, int dir, pid_t pid);
/* The OOM kills of the whole machine, which are cheaper to ask for than those of many cgroups. */
uint64_t cgroup_all_oom_kills(void);
