/* What /proc says of every thread of a process, for a snapshot. Reading it disturbs none of them.
 */
#pragma once

#include "daemon/tracer/target.h"

/* A file of `struct thread_facts`, which the caller closes; -1 on failure. */
int survey_write(struct recording *rec, const struct target *target);
