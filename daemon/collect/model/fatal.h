/* Tells the reader of a signal that may end a process, so that it keeps the stacks of that moment.
 */
#pragma once

#include "daemon/collect/model/process.h"

/* Call this after the samples that came before the signal, and before those that came after. */
void fatal_record_signal(struct sampling *sampling, struct process *process,
			 const struct fatal_signal *signal, int64_t wall_ns);
