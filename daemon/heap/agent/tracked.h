/* The set of sampled blocks, whose frees must be noticed. */
#pragma once

#include "daemon/heap/agent/state.h"

/* False if there is no room. */
bool tracked_add(uint64_t address);
/* False if it was not in the set. */
bool tracked_remove(uint64_t address);
void tracked_clear(void);
/*
 * Call this once for each sample of an allocation. It says whether the set has just been larger
 * than for a long time. The blocks that come then are likely to stay, so they are worth sampling
 * at the short interval even while passing ones are too many for that.
 */
bool tracked_is_growing(void);

ALWAYS_INLINE uint8_t *tracked_filter_for(uint64_t address)
{
	return &agent.count.tracked_filter[(uint16_t)(address >> 4 ^ address >> 20)];
}

/* The fast path of every free. */
ALWAYS_INLINE bool may_be_tracked(uint64_t address)
{
	return UNLIKELY(LOAD(*tracked_filter_for(address)));
}
