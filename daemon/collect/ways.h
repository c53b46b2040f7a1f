/*
 * Chooses how each process is sampled. A lone process is held for as long as it cannot notice, and
 * as stops fit the cap. From then on the whole recording does without the hold.
 */
#pragma once

#include "daemon/collect/kernel/capture.h"

struct ways {
	struct sampling *sampling;
	bool has_clocks;		   /* perf events that see the kernel's side too */
	struct programs programs;	   /* as the template has left them */
	struct kernel_capture *kernel;	   /* NULL without BPF */
	struct error no_kernel;		   /* why not */
	char reason[TRIGGER_REASON_BYTES]; /* why nothing is held any more; empty until then */
	struct process *held;		   /* also while it is being let go */
	int64_t stops_paid_ns;		   /* until when signals and births have used up the cap */
};

/* In the template: loads what every tracer will share. */
void ways_prepare(void *ways);

/* Finds out what the machine allows, once the settings are known. */
void ways_init(struct ways *ways, struct sampling *sampling);

/* Fails if the user has insisted on a way that cannot be had. The error reads on from a pid. */
MUST_CHECK bool ways_check(const struct ways *ways, struct error *err);

/* Chooses for a process whose image is open, and starts its threads. See threads_add for `born_ns`.
 */
void ways_start(struct ways *ways, struct process *process, int64_t born_ns);
void ways_stop(struct ways *ways, struct process *process);

/* Ends the hold, if there is one, and rules out another. `reason` is a phrase for the user. */
void ways_leave_hold(struct ways *ways, const char *reason);
/* For every turn of the loop. It moves a process on, once the hold has let go of it. */
void ways_step(struct ways *ways);

/* Each of these may end the hold: a fresh reading, a stop that took no sample, and a new rate. */
void ways_review(struct ways *ways, const struct process *process,
		 const struct proc_status *status);
void ways_count_stop(struct ways *ways);
void ways_review_rate(struct ways *ways);
