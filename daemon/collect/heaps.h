/* Runs each process's heap sampler, and gets it the one stop that brings its agent in. */
#pragma once

#include "daemon/collect/model/thread.h"

/* Starts or ends the process's sampler to match the settings. A forked child names its `parent`. */
void heaps_follow_settings(struct sampling *sampling, struct process *process,
			   const struct process *parent);
void heaps_end(struct sampling *sampling, struct process *process);

/* Does what is due, or everything before a chunk ends. Returns the time of the next call. */
int64_t heaps_step(struct sampling *sampling, bool ends_chunk);
void heaps_drain(struct sampling *sampling, struct process *process);

/* At a stop that was asked for with STOP_FOR_HEAP. */
void heaps_on_stop(struct sampling *sampling, struct thread *thread);

/* Whether some process could allocate unseen if the user went ahead now. */
bool heaps_are_starting(const struct sampling *sampling);
