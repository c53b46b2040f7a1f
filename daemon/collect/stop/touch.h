/* Charges the pages that a thread has touched, as faults.h counts them, to its lines. */
#pragma once

#include "daemon/collect/stop/state.h"

/* Gives the last copy of the stack what is owed for that side's faults. Drain them first. */
void touch_send(struct sampling *sampling, struct thread *thread, enum perf_side side);

/* The same for faults in user code, with a copy that was taken some time after the last of them. */
void touch_send_late(struct sampling *sampling, struct thread *thread);

/* Ends a burst of faults: its tail goes to the lines that were seen in it. */
void touch_settle(struct sampling *sampling, struct thread *thread, bool only_if_cheap);

/* For a thread that ends. */
void touch_finish(struct sampling *sampling, struct thread *thread);
