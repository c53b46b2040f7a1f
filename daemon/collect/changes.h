/*
 * Where births, execs and exits come from. BPF programs report them where they are loaded.
 * Otherwise perf events do, which the kernel hands down to each new thread and child. A process
 * that has neither is not *followed*, and its changes are found by looking at /proc.
 */
#pragma once

#include "daemon/collect/kernel/capture.h"
#include "daemon/collect/model/process.h"
#include "daemon/sys/perf.h"

#include <poll.h>

struct cpu_log {
	int cpu, fd;
	struct perf_ring ring;
};

struct changes {
	struct sampling *sampling;
	struct kernel_capture *kernel; /* NULL without BPF */
	VEC(struct cpu_log) logs;      /* empty with BPF, and without perf events */
	VEC(int) event_fds;
	int64_t next_closing_ns; /* of those whose threads have ended */
	VEC(struct pollfd) wakers;

	change_vec gathered; /* oldest first; the caller empties it */
	bool has_lost;	     /* the caller clears it */
};

void changes_init(struct changes *changes, struct sampling *sampling,
		  struct kernel_capture *kernel);

/* Sets `is_followed` if that can be done. Its future children are followed too. */
void changes_follow(struct changes *changes, struct process *process);
void changes_unfollow(struct changes *changes, const struct process *process);

/* With BPF, this also passes on the samples that came before them. */
void changes_gather(struct changes *changes);

/* Has the next change make one of the `wakers` readable, or else the ring of kernel capture. */
void changes_ask_for_wake_up(struct changes *changes);
