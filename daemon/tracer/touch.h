/* Charges the bytes in a thread's fault ledger to lines. */
#pragma once

#include "daemon/tracer/thread.h"

/* At a trigger, after faults_drain and a copy of the stack. */
void touch_publish(struct recording *rec, struct thread *thread, enum perf_side side);

enum settle_when {
	SETTLE_NOW,
	SETTLE_IF_AFFORDABLE,
};

/*
 * Ends a burst of faults: what no trigger has claimed goes to the lines last seen, and the period
 * starts short again. Either alone would favour the lines that fault most.
 */
void touch_settle(struct recording *rec, struct thread *thread, enum settle_when when);
/* The same for a thread that is going. */
void touch_finish(struct thread *thread);
