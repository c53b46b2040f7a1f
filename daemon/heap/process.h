/* What the heap sampler is told about its process. */
#pragma once

#include "daemon/heap/filters.h"
#include "daemon/target/target.h"

/* The sampler keeps a copy of this. What it points to must outlive the sampler. */
struct heap_process {
	pid_t pid;
	int dir;    /* its folder in /proc */
	int mem_fd; /* read-only, and of no use after an exec */
	struct link *link;
	uint32_t image;
	const struct capture_plan *plan;
	/* Either id may be 0. Returns the host's id of that thread, or TID_OF_ANY_THREAD. */
	pid_t (*find_thread)(void *context, uint64_t pthread, pid_t inner_tid);
	void *context;
	struct filter_source filters;
};

/* The folder of a thread that still has memory, or -1. */
static inline int heap_process_open_live_dir(const struct heap_process *process)
{
	struct target target = { .pid = process->pid, .dir = process->dir };
	struct proc_status status;

	return target_open_live_dir(&target, &status);
}
