/*
 * The wall-clock side of sampling, which is the same for every trigger. At each poll an awake
 * thread that sleeps is charged the time since the last poll. Its stack is read, without a stop,
 * only if it has run since the last read. Dormant threads are charged in one go.
 *
 * While every awake thread just computes, the recording is *steady*. Polls are then rare, and each
 * checks by the threads' clocks that it has missed no wait.
 */
#pragma once

#include "daemon/collect/model/thread.h"

/* When to call poll_step at the latest; INT64_MAX while there is nothing to poll. */
int64_t poll_due_ns(struct sampling *sampling);
/* Whether poll_step would begin a poll now. */
bool poll_is_due(const struct sampling *sampling);
/* Polls threads for about a millisecond at most, since a stopped one may be waiting. */
void poll_step(struct sampling *sampling);

void poll_add_thread(struct sampling *sampling, struct thread *thread);
void poll_remove_thread(struct sampling *sampling, struct thread *thread, int64_t end_ns);

/* Something shows that the thread has run, so it is dormant no longer. */
void poll_note_running(struct sampling *sampling, struct thread *thread);
/* The same for a stop, whose time off the CPU is no wait of the thread's own. */
void poll_note_stop(struct sampling *sampling, struct thread *thread);
/* Takes a NOTICE_SIGNAL. False if the descriptor is the trigger's. */
MUST_CHECK bool poll_take_notice(struct thread *thread, int fd);

/* Has a sleeper's stack read afresh. */
void poll_forget_stack(struct sampling *sampling, struct thread *thread);
/* Brings a dormant thread's waiting time up to date. */
void poll_charge_dormant(struct sampling *sampling, struct thread *thread);

/* For a thread that has just been woken: how long it had slept, as far as the polls know. */
int64_t poll_slept_ns(const struct sampling *sampling, struct thread *thread);
/* Whether it has lately slept at the instruction that this value of stack_copy_leaf stands for. */
bool poll_has_slept_at(const struct thread *thread, uint64_t leaf);
