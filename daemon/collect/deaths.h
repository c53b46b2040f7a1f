/*
 * What the tracer can learn of why a process ends; daemon/reader/deaths.h makes a record of it.
 *
 * BPF programs see every signal with its sender, sample the threads as they take it, and say whom
 * the OOM killer chose. A hold shows as much, but for SIGKILL. Otherwise there is only the wait
 * status, and the cgroup's count of OOM kills, which does not say whose they were.
 */
#pragma once

#include "daemon/collect/ways.h"

/* For a process whose sampling begins, and for one that leaves the recording. */
void deaths_begin(const struct ways *ways, struct process *process);
void deaths_forget(struct process *process);
/* Once a second: without BPF, notes the OOM kills that the processes have outlived. */
void deaths_review(struct ways *ways);

/* For a held thread at its stop: before it takes a signal that it does not ignore, or exits. */
void deaths_on_signal_stop(struct ways *ways, const struct stop *stop, struct thread *thread);
void deaths_on_exit_stop(struct ways *ways, struct thread *thread);

/* Records the end's event, and tells the reader the rest. Its arguments are members_on_exit's. */
void deaths_record(struct ways *ways, struct process *process, int wait_status,
		   const struct change *end);
