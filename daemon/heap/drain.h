/* Empties an agent's log into the reader's ring, and charges the agent's work to the budget. */
#pragma once

#include "daemon/heap/agent_memory.h"
#include "daemon/heap/budget.h"
#include "daemon/heap/process.h"

struct drain {
	const struct heap_process *process;
	const struct agent_memory *memory;
	struct heap_budget *budget;
	uint32_t tail;
	bool may_measure; /* one mapping in each drain, whatever the process writes in its log */
	struct agent_status charged; /* the agent's counters, as far as they have been passed on */
};

/* Sends a record that has no entries and must not be lost. */
void drain_tell(const struct drain *drain, enum heap_record_kind kind, uint64_t interval_bytes);
/*
 * Passes on the entries up to the head in `status`. What is half written, and what the reader has
 * no room for, stays in the log.
 */
void drain_log(struct drain *drain, const struct agent_status *status, uint64_t interval_bytes);
