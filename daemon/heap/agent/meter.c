#include "daemon/heap/agent/meter.h"

#define SHORTEST_INTERVAL 1024
#define LONGEST_INTERVAL (INT64_C(1) << 44)

int64_t meter_interval(bool is_growing, uint64_t factor)
{
	uint64_t bytes =
		is_growing ? LOAD(LASTING.growth_interval_bytes) : LOAD(LASTING.interval_bytes);

	bytes = MAX(bytes, SHORTEST_INTERVAL);
	return bytes > LONGEST_INTERVAL / factor ? LONGEST_INTERVAL : (int64_t)(bytes * factor);
}

/* The owner differs from one forked child to the next, which would otherwise all pick alike. */
uint64_t meter_random(void)
{
	return agent_mix(agent_mix(LOAD(CONTROL.owner), ADD(LASTING.random, 1)), 0);
}

static int64_t random_below(int64_t limit)
{
	return (int64_t)(meter_random() % (uint64_t)limit);
}

static void meter_restart(struct agent_meter *meter, int64_t interval)
{
	meter->left = random_below(interval);
	meter->rest = interval - meter->left;
	meter->interval = interval;
}

void meters_restart(void)
{
	meter_restart(&LASTING.small_meter, meter_interval(false, 1));
	for (size_t i = 0; i < AGENT_METERS; i++) {
		meter_restart(&LASTING.block_meters[i], meter_interval(false, 1));
		meter_restart(&LASTING.copy_meters[i], meter_interval(false, AGENT_COPY_SPACING));
	}
}

/*
 * Every interval has one point, and not a random number of them, so a run of blocks from one line
 * is measured to within an interval. A block that is as long as an interval stands for itself.
 */
uint64_t meter_weigh(struct agent_meter *meter, uint64_t bytes, int64_t interval)
{
	struct agent_meter next;

	next.left = LOAD(meter->left);
	next.rest = LOAD(meter->rest);
	next.interval = LOAD(meter->interval);
	uint64_t weight = bytes >= (uint64_t)next.interval ? bytes : 0;

	// A point stands for all of its interval, so a new length begins only where that one ends.
	for (int points = 0; next.left < 0 && points < 2; points++) {
		int64_t point = random_below(interval);

		weight += (uint64_t)next.interval;
		next.left += next.rest + point;
		next.rest = interval - point;
		next.interval = interval;
	}
	if (next.interval != interval || next.left < 0)
		meter_restart(&next, interval);
	meter->left = next.left;
	meter->rest = next.rest;
	meter->interval = next.interval;
	return weight;
}
