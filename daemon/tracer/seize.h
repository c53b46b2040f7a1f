/* Getting hold of a process's threads. Seizing stops nothing, and the tracer's exit undoes it. */
#pragma once

#include "daemon/tracer/target.h"

bool seize_thread(const struct recording *rec, pid_t tid);
/*
 * Sets `traced`, or else says in the target's note why it will be sampled without stops. False if
 * the reason is another tracer.
 */
bool seize_process(struct recording *rec, struct target *target);
/* Fails if that would, as far as can be told without trying. A tracer of profd is no obstacle. */
MUST_CHECK bool seize_foresee(const struct target *target, struct error *err);

/*
 * Brings the target's threads into line with /proc. Unless `thorough`, a large process is listed
 * only if the number of its threads has changed.
 */
void seize_find_threads(struct recording *rec, struct target *target, bool thorough);
