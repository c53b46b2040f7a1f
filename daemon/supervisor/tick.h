/*
 * One round of the supervisor's loop. Event handlers only note what happened; each round then lets
 * every part compare what is with what should be. A part that waits for a time says so here.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <stdbool.h>

struct tick {
	int64_t now_ns;	 /* monotonic */
	int64_t next_ns; /* the next round is due then, if no event comes first */
};

static inline struct tick tick_begin(void)
{
	return (struct tick){ .now_ns = clock_monotonic_ns(), .next_ns = INT64_MAX };
}

/* Whether the moment has come. If not, there will be a round when it has. */
static inline bool tick_reached(struct tick *tick, int64_t moment_ns)
{
	if (tick->now_ns >= moment_ns)
		return true;
	tick->next_ns = MIN(tick->next_ns, moment_ns);
	return false;
}

/* Asks for another round at once. */
static inline void tick_again(struct tick *tick)
{
	tick->next_ns = tick->now_ns;
}

/* For sd_event_run. */
static inline uint64_t tick_timeout_us(const struct tick *tick)
{
	if (tick->next_ns == INT64_MAX)
		return UINT64_MAX;
	return (uint64_t)((tick->next_ns - tick->now_ns + NS_PER_US - 1) / NS_PER_US);
}
