/* What /proc says of this host's processes. Nothing here stops or touches one. */
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"
#include "common/container/finder.h"

#include <stdint.h>
#include <sys/types.h>

struct host_process {
	pid_t pid, parent_pid;
	uid_t uid;
	uint32_t threads;
	int64_t start_ns, cpu_ns;
	uint64_t rss_bytes;
	double utilization; /* of one core, over the last moment */
	char python[16];    /* "3.11", or empty if that cannot be told */
	char *command;
	enum containment containment;
	struct container container;
};

#define HOST_GROUPS_MAX 1024

struct host_user {
	uid_t uid;
	gid_t gid;
	int group_count;
	gid_t groups[HOST_GROUPS_MAX];
};

struct host_list {
	VEC(struct host_process) processes;
	struct container_finder finder;
};

/* Whether a process that does not look like Python is to be listed all the same. */
typedef bool host_wanted_fn(const void *context, pid_t pid);

/* The Python processes, by pid. This takes a moment, to see how busy they are. */
MUST_CHECK bool host_list_init(struct host_list *list, host_wanted_fn *wanted, const void *context,
			       struct error *err);
void host_list_deinit(struct host_list *list);

/* Opens /proc/PID, as procfs_open_living does, if that is still the live process that started then;
 * otherwise -1. */
int host_open_process(pid_t pid, int64_t start_ns);
/* The real ids of an open process. False if it has gone. */
MUST_CHECK bool host_process_user(int dir, struct host_user *out);
/* Whether an absolute path lies at the same place on the same file system for it as for us. */
bool host_shares_path(int dir, const char *path);
