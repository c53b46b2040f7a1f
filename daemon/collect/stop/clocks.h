/*
 * A thread's CPU clock, as two perf events that run in step. At each tick exactly one of them
 * fires: the user one, which may stop the thread, or the kernel one, which only tells the tracer,
 * since a signal would cut the system call short.
 */
#pragma once

#include "daemon/ptrace/registers.h"
#include "daemon/sys/perf.h"

struct clocks {
	int user_fd, kernel_fd;
	int64_t period_ns;		   /* until the next tick */
	int64_t old_period_ns, changed_ns; /* what it was before, and until when */

	struct perf_ring ring; /* of the user clock, for a thread that cannot be stopped */
	struct perf_ring kernel_ring;
	struct kernel_entry entry;
};

/* Both start out telling the tracer. False, with errno set, where perf events are refused. */
MUST_CHECK bool clocks_open(struct clocks *clocks, pid_t tid, int64_t first_period_ns);
void clocks_deinit(struct clocks *clocks);

/* Starts a new period now. Costs the thread an interrupt unless it is stopped. */
void clocks_set_period(struct clocks *clocks, int64_t period_ns, int64_t now_ns);
/* The CPU time that a notice arriving now stands for. */
int64_t clocks_tick_ns(const struct clocks *clocks, int64_t now_ns);
/* Where the user clock last found the thread; all zeroes on the first call. */
struct captured_registers clocks_last_registers(struct clocks *clocks);
/* From now on, notes where the kernel was entered at each of its ticks, and at `other_fd`'s. */
void clocks_watch_entries(struct clocks *clocks, int other_fd);
struct kernel_entry clocks_last_entry(struct clocks *clocks);
