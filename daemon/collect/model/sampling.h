/* What every part of one tracer shares. */
#pragma once

#include "common/base/intern.h"
#include "daemon/capture/stack.h"
#include "daemon/collect/model/governor.h"
#include "daemon/heap/budget.h"
#include "daemon/heap/filters.h"
#include "daemon/ptrace/hold.h"
#include "daemon/sys/cgroup.h"
#include "daemon/sys/procfs.h"
#include "daemon/target/peers.h"

struct thread;

/* This is poll.c's alone. */
struct poll_state {
	int64_t since_ns, last_ns, next_ns; /* the last two polls and the next; 0 for none */
	int64_t restless_ns;		/* when a thread was last known to sleep, wake or start */
	int64_t crowded_ns;		/* when one was last seen to have waited long for a CPU */
	int64_t cost_ns, usual_cost_ns; /* of the poll that is under way, and on average */
	size_t threads_left;		/* in that poll */
	bool is_steady;
};

/* This is memory.c's alone. */
struct pss_rounds {
	int64_t began_ns, paid_ns; /* the latest round; when the readings so far are paid for */
	struct page_activity {
		uint64_t images, faults, pages;
	} activity; /* sums over the processes, as that round began */
	bool is_under_way;
};

/* This is windows.c's alone. */
struct window_state {
	struct intern names[2]; /* of shared windows, and of the programs' own */
	int64_t hour;		/* in which those were seen */
	int64_t edges;		/* in this round of the tracer's work */
	int64_t last_edge_ns;	/* monotonic */
	int64_t round_cpu_ns;	/* the tracer's CPU time as the round began; 0 if it was not read */
};

struct sampling {
	struct control_settings settings;
	struct governor governor;
	struct peers peers;
	struct hold hold;
	struct stack_copy *copy; /* the latest */
	struct poll_state poll;
	struct pss_rounds pss_rounds;
	struct window_state window_state;
	uint64_t oom_kills;	 /* of the whole machine; see deaths.h */
	cgroup_quota_vec quotas; /* at throttling.c's last look */

	struct map processes; /* by pid */
	struct map threads;   /* by tid */
	struct map events;    /* threads again, by each perf descriptor that tells the tracer */
	struct map windows;   /* the open ones, by id */
	VEC(struct thread *) awake;
	pid_vec gone; /* threads that have been found to have ended, and are still to be removed */
	size_t clockless_threads, heap_samplers;
	struct heap_budget heap_budget;
	struct filter_source filters;
	bool wants_context;  /* a task has inherited a window, and may again before that is heard of
			      */
	bool awaits_samples; /* a heap sampler wants to stop a thread as soon as one runs */
	int64_t overcharged_ns; /* CPU time, to processes that have ended; see totals.c */
	size_t spare_fds;	/* that triggers may still use, so that some are left for /proc */

	int64_t now_ns;		   /* monotonic; when the tracer last woke or made progress */
	int64_t scheduler_tick_ns; /* by which the count of a running thread may be behind */
};
