/* Takes a sample of a request that a meter has found due, and follows its block to the free. */
#pragma once

#include "daemon/heap/agent/meter.h"
#include "daemon/heap/agent/stack.h"
#include "daemon/heap/agent/tracked.h"

struct request {
	enum heap_entry_kind kind;
	enum moment moment;
	uint64_t bytes;
};

/* Fills in all of the sample but its address. Returns false if the request is none after all. */
bool sample_pick(struct agent_meter *meter, struct request request, struct heap_sample *out);
/* Completes a picked sample, unless the allocation failed. Returns the block. */
void *sample_keep(struct heap_sample *sample, void *block);
/* Call this before a block that may be tracked is given back. */
void sample_end(uint64_t block);
/* Logs a HEAP_FREE or a HEAP_UNMAP. Returns false if the agent does not sample. */
bool sample_tell_end(const struct heap_entry *entry, size_t bytes);
