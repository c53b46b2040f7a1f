/*
 * How much time each of a thread's samples weighs.
 *
 * A tick weighs the period of its clock. That clock drifts from the scheduler's count, which is the
 * one that users know, so each tick is also corrected a little towards the count. Time that is too
 * far behind to belong to the next few ticks is left for the process's totals to pick up.
 */
#pragma once

#include "daemon/ipc/capture.h"

#define COUNT_UNKNOWN INT64_C(-1)

struct account {
	int64_t opened_ns;	   /* monotonic */
	int64_t cpu_ns, queued_ns; /* the scheduler's counts, as far as they have been charged */
	int64_t wall_ns;	   /* all the CPU and waiting time that has been charged */
};

/*
 * Begins at `since_ns`, though the count of time in the queue is that of now. The scheduler's
 * counts go on through an exec, so no more of it is charged than can have come since.
 */
void account_open(struct account *account, int64_t since_ns, int64_t now_ns, int64_t queued_ns);

/*
 * A clock starts when the scheduler's count is `counted_ns`. Its first tick comes `lead_ns` early
 * but weighs a whole period. A thread that lives for a tenth of a period is then sampled one time
 * in ten, at ten times its length.
 */
void account_start_clock(struct account *account, int64_t counted_ns, int64_t lead_ns);

/*
 * The CPU time of a tick. `counted_ns` is the scheduler's count or COUNT_UNKNOWN, and may be up to
 * `lag_ns` behind the truth.
 */
int64_t account_tick(struct account *account, int64_t period_ns, int64_t counted_ns,
		     int64_t lag_ns);

/* For a thread with no clock: all the CPU time up to that count. */
int64_t account_take_cpu(struct account *account, int64_t counted_ns);

/* The time that the thread has waited for a CPU since the last call. */
struct amounts account_take_queued(struct account *account, int64_t counted_ns);

/*
 * Notes a charge. If the thread would have had more time than has passed, this shortens its wait:
 * first its sleep, which polls only estimate, and then its wait for a CPU.
 */
struct amounts account_charge(struct account *account, struct amounts amounts, int64_t now_ns);
