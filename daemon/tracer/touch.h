/* Charges the bytes in a thread's fault ledger to lines. */
#pragma once

#include "daemon/tracer/thread.h"

/* At a trigger, after faults_drain and a copy of the stack. */
void touch_publish(struct recording *rec, struct thread *thread, enum perf_side side);

/* Gives what no trigger has claimed to the lines last seen. `for_good` when the thread is going. */
void touch_settle(struct thread *thread, bool for_good);
