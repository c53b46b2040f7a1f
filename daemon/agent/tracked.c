#include "daemon/agent/inside.h"

/* An address lies in one of this many slots, so nothing ever has to be moved. */
#define WINDOW 16
/* A count in the filter that has come this far stays, as it could otherwise wrap to 0. */
#define FILTER_FULL 128

static uint64_t *window_for(uint64_t address)
{
	return &agent.tracked[agent_mix(0, address) % (AGENT_TRACKED_SLOTS / WINDOW) * WINDOW];
}

static bool swap(uint64_t *slot, uint64_t from, uint64_t to)
{
	return LOAD(*slot) == from &&
	       __atomic_compare_exchange_n(slot, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

static void count(uint64_t address, int change)
{
	uint8_t *filter = tracked_filter_for(address);

	if (LOAD(*filter) < FILTER_FULL)
		__atomic_fetch_add(filter, (uint8_t)change, __ATOMIC_RELAXED);
	__atomic_fetch_add(&agent.status.tracked, (uint32_t)change, __ATOMIC_RELAXED);
}

bool tracked_remove(uint64_t address)
{
	uint64_t *window = window_for(address);

	for (size_t i = 0; address && i < WINDOW; i++) {
		if (swap(&window[i], address, 0)) {
			count(address, -1);
			return true;
		}
	}
	return false;
}

bool tracked_add(uint64_t address)
{
	uint64_t *window = window_for(address);

	// It is there already if its last free went by a way that has no hook.
	tracked_remove(address);
	for (size_t i = 0; i < WINDOW; i++) {
		if (swap(&window[i], 0, address)) {
			count(address, 1);
			return true;
		}
	}
	return false;
}

void tracked_clear(void)
{
	for (size_t i = 0; LOAD(agent.status.tracked) && i < AGENT_TRACKED_SLOTS; i++)
		if (LOAD(agent.tracked[i]))
			tracked_remove(LOAD(agent.tracked[i]));
}
