/*
 * What a profile should hold, in plain arrays that share no code with it. Property tests put the
 * same random facts into a profile and a model, transform the profile, and compare the two.
 */
#pragma once

#include "common/profile/profile.h"

#define MODEL_STACKS 256
#define MODEL_THREADS 6
#define MODEL_TIME_NS 200

struct model {
	uint64_t values[MODEL_STACKS][MODEL_THREADS][STORED_COLUMN_COUNT];
	bool recorded[MODEL_TIME_NS];
	uint64_t counters[COUNTER_COUNT];
	uint64_t measured;
	uint64_t openings[MODEL_THREADS], opened_ns[MODEL_THREADS], window_digest;
	uint64_t memory_digest, event_digest,
		request_digest; /* sums, so that order does not matter */
};

/* Adds a random number of random facts, sometimes none, to both. */
void model_fill(struct model *model, struct profile *profile, uint64_t *seed);
void model_assert_matches(const struct model *model, const struct profile *profile);
