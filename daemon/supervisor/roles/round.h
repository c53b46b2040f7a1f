/*
 * One round of the supervisor's loop. Event handlers only note what happened; each round then lets
 * every part compare what is with what should be. A part that waits for a time says so here.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <stdbool.h>

struct round {
	int64_t now_ns;	 /* monotonic */
	int64_t next_ns; /* the next round is due then, if no event comes first */
};

static inline struct round round_begin(void)
{
	return (struct round){ .now_ns = clock_monotonic_ns(), .next_ns = INT64_MAX };
}

/* Whether the moment has come. If not, there will be a round when it has. */
static inline bool round_reached(struct round *round, int64_t moment_ns)
{
	if (round->now_ns >= moment_ns)
		return true;
	round->next_ns = MIN(round->next_ns, moment_ns);
	return false;
}

/* Asks for another round at once. */
static inline void round_again(struct round *round)
{
	round->next_ns = round->now_ns;
}

/* For sd_event_run. */
static inline uint64_t round_timeout_us(const struct round *round)
{
	if (round->next_ns == INT64_MAX)
		return UINT64_MAX;
	return (uint64_t)((round->next_ns - round->now_ns + NS_PER_US - 1) / NS_PER_US);
}
