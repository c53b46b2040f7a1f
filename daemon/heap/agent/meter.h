/* Picks the requests that become samples, by counting their bytes. */
#pragma once

#include "daemon/heap/agent/state.h"

/* Threads mostly get meters of their own, by where their stacks are. */
ALWAYS_INLINE struct agent_meter *meter_among(struct agent_meter *meters)
{
	uint64_t sp = machine_stack_pointer();

	return &meters[(sp >> 20 ^ sp >> 26) % AGENT_METERS];
}

/* The fast path. Two threads that share a meter can lose a few bytes, which spares a lock. */
ALWAYS_INLINE bool meter_is_due(struct agent_meter *meter, uint64_t bytes)
{
	return UNLIKELY(bytes >= (uint64_t)meter->interval || (meter->left -= (int64_t)bytes) < 0);
}

/* One of the sampler's two intervals times a factor, within bounds. */
int64_t meter_interval(bool is_growing, uint64_t factor);
/* The bytes that a request which was due stands for, or 0. The meter goes on at `interval`. */
uint64_t meter_weigh(struct agent_meter *meter, uint64_t bytes, int64_t interval);
void meters_restart(void);
uint64_t meter_random(void);
