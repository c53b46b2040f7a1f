/*
 * Pauses a process for a snapshot's reader. Threads stop only as they do for samples, so no sleeper
 * is disturbed; they are just not resumed until the pause ends, which it does by itself.
 */
#pragma once

#include "daemon/tracer/thread.h"

/* Takes over the pause socket of a snapshot of that process. */
void pause_connect(struct recording *rec, const struct control_add *process, int socket);
/* Acts on what the readers have asked. */
void pause_serve(struct recording *rec);

/* For a thread at a sample's stop. True if it is to stay there; the pause then resumes it. */
bool pause_keep(struct recording *rec, struct thread *thread, const struct registers *regs);

/* When pause_step is next due; INT64_MAX while nothing is paused. */
int64_t pause_due_ns(const struct recording *rec);
void pause_step(struct recording *rec);
/* Ends those whose time is up by then. It may remove threads, as stops_keep_up does. */
void pause_end_due(struct recording *rec, int64_t by_ns);
