/*
 * A way of taking a thread's CPU samples. Each sends its samples through sample.h, so nothing else
 * depends on how they were taken. Waiting time is the same for all; see poll.h.
 *
 * A trigger may leave out any function but `start_thread`.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/procfs_stat.h"
#include "daemon/ipc/link.h"

struct process;
struct sampling;
struct thread;

/* A clock's first tick comes after `after_ns` of CPU time, and weighs `weight_ns`. */
struct first_tick {
	int64_t after_ns, weight_ns;
};

enum settle_reason {
	SETTLE_IF_CHEAP, /* the thread sleeps, or a window's edge has come */
	SETTLE_OVERDUE,	 /* a chunk ends */
	SETTLE_NOW,	 /* a user waits for the figures */
	SETTLE_FOR_REST, /* the thread is about to go dormant */
};

struct trigger_ops {
	/* Without a clock, the polls are what takes the samples. */
	bool has_clock;

	bool (*start_process)(struct process *process, struct error *err);
	/* The plan has changed. */
	void (*update_plan)(struct process *process);
	void (*stop_process)(struct process *process);
	/* These code objects need no copy from now on, or need one again. */
	void (*settle_codes)(struct process *process, const struct link_codes *codes, bool settle);
	/* The process's `anchors` have changed. */
	void (*update_anchors)(struct process *process);

	/* False, with errno set, if the thread cannot have this trigger. */
	bool (*start_thread)(struct sampling *sampling, struct thread *thread,
			     struct first_tick first, const struct proc_stat *stat);
	/* Charges all that is still held back. */
	void (*stop_thread)(struct sampling *sampling, struct thread *thread);

	/* A descriptor that the trigger has listed in `events` has raised NOTICE_SIGNAL. */
	void (*on_notice)(struct sampling *sampling, struct thread *thread, int fd);
	/* A poll has found the thread running. With a clock, `stat` may be NULL. */
	void (*on_running)(struct sampling *sampling, struct thread *thread,
			   const struct proc_stat *stat);
	/* Charges what is held back for want of a line, such as the last pages of a burst. */
	void (*settle)(struct sampling *sampling, struct thread *thread, enum settle_reason reason);
	/* Has the thread's next tick come as soon as it runs. */
	void (*hurry)(struct sampling *sampling, struct thread *thread);
};
