/* What /proc says of every thread of a process, for a snapshot. Reading it disturbs none of them.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/ipc/snapshot.h"
#include "daemon/target/target.h"

/* A thread that has not run since the last survey costs the next one a single read. */
struct surveyed {
	struct thread_facts facts;
	int64_t at_ns;
	int schedstat_fd; /* -1 where descriptors are short */
};

/* Brings a map of these, by tid, up to date. False if the threads cannot be listed. */
MUST_CHECK bool survey_update(struct map *threads, const struct target *target);

/* The same, as a file of `struct thread_facts`, which the caller closes; -1 on failure. */
int survey_write(struct map *threads, const struct target *target);
