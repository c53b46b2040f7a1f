/* A birth, exec, signal or exit in a recorded family. BPF programs include this file too. */
#pragma once

#include "daemon/ipc/fatal.h"

enum change_kind {
	CHANGE_THREAD_BORN,
	CHANGE_CHILD_BORN,
	CHANGE_EXEC,
	CHANGE_THREAD_ENDED, /* it may have been the last, unless the source sends CHANGE_ENDED */
	CHANGE_ENDED,
	CHANGE_SIGNAL, /* from BPF alone, whose drain acts on it at once */
};

struct change {
	int64_t time_ns; /* monotonic */
	uint32_t kind;
	int32_t pid;
	int32_t id; /* of the thread or the child */

	union {
		struct fatal_signal signal; /* for CHANGE_SIGNAL */
		struct {		    /* for CHANGE_ENDED */
			int32_t wait_status;
			uint32_t is_oom_victim;
			int64_t cpu_ns, children_cpu_ns;
			uint64_t max_rss_pages; /* 0 if unknown */
		};
	};
};
