/*
 * The wall-clock side of sampling. At each poll an awake thread that sleeps is charged the time
 * since the last poll; its stack is read, without a stop, only if it has run since the last read.
 * Dormant threads are charged in one go. The poll is also the trigger where there are no clocks.
 *
 * While every awake thread just computes, the recording is *steady*: polls are rare and need no
 * wake-up of their own. Each then checks by the threads' clocks that it has missed no wait.
 */
#pragma once

#include "daemon/tracer/thread.h"

/* When poll_run is next due; INT64_MAX while there is nothing to poll. */
int64_t poll_schedule(struct recording *rec);
void poll_run(struct recording *rec);

void poll_note_new_thread(struct recording *rec);
/* Something shows that the thread has run, so it is dormant no longer. */
void poll_note_running(struct recording *rec, struct thread *thread);
/* Has every sleeper read afresh. */
void poll_forget_sleepers(struct recording *rec);
/* Brings a dormant thread's waiting time up to date. */
void poll_charge_dormant(struct recording *rec, struct thread *thread);
