/* Splits a line's leak among the stacks that end on that line. */
#pragma once

#include "cli/query/trend.h"
#include "common/base/map.h"
#include "common/profile/profile.h"

/* What one stack did in some stretch of time. */
struct stack_flow {
	uint64_t key;
	uint32_t line; /* the caller's number for the line that the stack ends on */
	struct flow flow;
};

struct leak_stack {
	uint64_t key;
	double share; /* The shares of one line's stacks add up to 1. */
	struct trend trend;
};

typedef VEC(struct leak_stack) leak_stack_vec;

/*
 * Returns a key for each stack of the profile, which the caller frees. A key is never 0, and stacks
 * with the same files, functions and lines have the same key in every profile.
 */
uint64_t *leak_stacks_keys(const struct profile *profile);

/* Adds to a map from a key to its struct stack_flow. The map owns its values. */
void leak_stacks_add(struct map *flows, const struct stack_flow *flow);

/*
 * Appends the stacks of a line that kept memory after the warm-up, the largest share first. `flows`
 * has such a map for each slot of time, and the rest is as for trend_judge.
 */
void leak_stacks_judge(uint32_t line, const struct map *flows, const int64_t *slot_ns, size_t count,
		       leak_stack_vec *out);
/* Works out the shares from the trends, and sorts by them. */
void leak_stacks_share_out(leak_stack_vec *stacks);
