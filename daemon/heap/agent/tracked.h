/* The set of sampled blocks, whose frees must be noticed. */
#pragma once

#include "daemon/heap/agent/state.h"

/* False if there is no room. */
bool tracked_add(uint64_t address);
/* False if it was not in the set. */
bool tracked_remove(uint64_t address);
void tracked_clear(void);

ALWAYS_INLINE uint8_t *tracked_filter_for(uint64_t address)
{
	return &agent.count.tracked_filter[(uint16_t)(address >> 4 ^ address >> 20)];
}

/* The fast path of every free. */
ALWAYS_INLINE bool may_be_tracked(uint64_t address)
{
	return UNLIKELY(LOAD(*tracked_filter_for(address)));
}
