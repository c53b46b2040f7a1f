/* What is known of one process's tasks. See task_watch.h. */
#pragma once

#include "daemon/reader/tasks/awaits.h"
#include "daemon/reader/tasks/task_kinds.h"
#include "daemon/reader/tasks/task_look.h"

enum look_result {
	LOOK_NONE,
	LOOK_NAMES, /* out of turn, for the sake of a sample: it says nothing of awaits */
	LOOK_WHOLE,
	LOOK_MORE, /* more of a crowd that has not moved */
	LOOK_LOST, /* the tasks can no longer be listed */
};

struct task_watch {
	struct task_look look;
	struct task_kinds kinds;
	struct awaits awaits;
	enum look_result unapplied;
	unsigned failures;
	size_t picks;
	int64_t look_end_ns; /* by the wall clock */

	int64_t find_ns;		/* when asyncio may be searched for again */
	int64_t credit_ns, credited_ns; /* of CPU time; and when it was last added to */
	int64_t process_cpu_ns;		/* these three as of the last whole look */
	uint64_t window_changes;
	uint32_t catalogue_epoch;
	uint32_t told_chunk;

	pid_t loop_tid; /* the latest thread that was seen in one of asyncio's loops, or 0 */
};
