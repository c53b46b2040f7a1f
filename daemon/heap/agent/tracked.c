#include "daemon/heap/agent/tracked.h"

/* An address lies in one of this many slots, so nothing ever has to be moved. */
#define WINDOW 16
/* A count in the filter that has come this far stays, as it could otherwise wrap to 0. */
#define FILTER_FULL 128
/* Each new high is worth this many samples. The mark sinks so slowly that few come that way. */
#define SAMPLES_PER_HIGH 32
#define SAMPLES_PER_SINKING 512

static uint64_t *window_for(uint64_t address)
{
	return &agent.count.tracked[agent_mix(0, address) % (HEAP_TRACKED_MAX / WINDOW) * WINDOW];
}

static void count(uint64_t address, int change)
{
	uint8_t *filter = tracked_filter_for(address);

	if (LOAD(*filter) < FILTER_FULL)
		ADD(*filter, (uint8_t)change);
	ADD(STATUS.tracked, (uint32_t)change);
}

bool tracked_remove(uint64_t address)
{
	uint64_t *window = window_for(address);

	for (size_t i = 0; address && i < WINDOW; i++) {
		if (swap_word((uint64_t)&window[i], address, 0)) {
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
		if (swap_word((uint64_t)&window[i], 0, address)) {
			count(address, 1);
			return true;
		}
	}
	return false;
}

/* Threads that race here can only lengthen or shorten a spell of growth a little. */
bool tracked_is_growing(void)
{
	uint32_t tracked = LOAD(STATUS.tracked), most = LOAD(agent.count.most_tracked);
	uint32_t since = tracked > most ? 0 : LOAD(agent.count.samples_since_most) + 1;

	if (tracked < most && since % SAMPLES_PER_SINKING == 0)
		most--;
	STORE(agent.count.most_tracked, MAX(most, tracked));
	STORE(agent.count.samples_since_most, since);
	return since < SAMPLES_PER_HIGH;
}

void tracked_clear(void)
{
	STORE(agent.count.most_tracked, 0);
	for (size_t i = 0; LOAD(STATUS.tracked) && i < HEAP_TRACKED_MAX; i++)
		if (LOAD(agent.count.tracked[i]))
			tracked_remove(LOAD(agent.count.tracked[i]));
}
