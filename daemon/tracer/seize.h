/* Getting hold of a process's threads. Seizing stops nothing, and the tracer's exit undoes it. */
#pragma once

#include "daemon/tracer/target.h"

/* Whether a snapshot's tracer, started by the same supervisor, has the process for a moment. */
bool seize_must_wait(const struct target *target);
/* Sets `traced`, or else says in the target's note why it will be sampled without stops. */
void seize_process(struct recording *rec, struct target *target);

/*
 * Brings the target's threads into line with /proc. Unless `thorough`, a large process is listed
 * only if the number of its threads has changed.
 */
void seize_find_threads(struct recording *rec, struct target *target, bool thorough);
