/*
 * How a snapshot's own tracer holds a process that nothing records: only for a pause, and only the
 * threads that run. Each that the pause has stopped is free again when it ends.
 */
#pragma once

#include "daemon/tracer/target.h"

/* The `next_probe_ns` of a target in which the reader has found Python. */
#define NEVER_PROBE_AGAIN INT64_MAX

/* Gets hold of the threads that the next pause may have to stop. False if there can be none. */
MUST_CHECK bool glance_seize(struct recording *rec, struct target *target);
/* In place of resuming a thread that is stopped. */
void glance_let_go(struct recording *rec, pid_t tid);

/* Whether a snapshot's tracer has this thread. */
bool glance_has(pid_t tid);
/* Whether the other tracer that had the process is a snapshot's, or has gone already. */
bool glance_was_in_the_way(const struct target *target);
/* Whether to stay on after being told to stop, since leaving would cut a write short. */
bool glance_must_linger(struct recording *rec);
