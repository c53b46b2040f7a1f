/*
 * Finds the source lines that keep ever more memory. It needs only columns that add up (bytes and
 * sampled blocks, allocated and freed), chunk by chunk, so it works across processes and hosts.
 * Heap states and exit events, where chunks have them, tell a worker's start and end from a trend.
 */
#pragma once

#include "cli/query/filter.h"
#include "cli/query/leak_history.h"

#define COLUMNS_LEAKS                                                                             \
	(COLUMN_BIT(COLUMN_ALLOC) | COLUMN_BIT(COLUMN_FREED) | COLUMN_BIT(COLUMN_ALLOC_SAMPLES) | \
	 COLUMN_BIT(COLUMN_FREED_SAMPLES))

/* All zeroes is an empty one. */
struct leaks {
	const struct filter *filter; /* applied to each chunk; may be NULL */
	bool wants_stacks;	     /* Set it before the first chunk. */
	bool job_has_finished;	     /* Set it before leaks_judge. See whole_run.h. */
	/* After leaks_judge: every line that grew, the leaks first, each kind the fastest first. */
	VEC(struct leak) lines;
	size_t found;	   /* how many of those are leaks */
	int64_t judged_ns; /* the recorded time after the warm-up */
	/* The sum of the lines that are too unsure to leak by themselves. It may leak all the same.
	 */
	struct trend rest;
	struct leak_history *history;
};

/* Chunks must come roughly in order of time. Those without a sampled heap are passed over. */
void leaks_add(struct leaks *leaks, const struct profile *chunk);
/* More chunks may follow, and then another judgement. */
void leaks_judge(struct leaks *leaks);
/*
 * After a judgement with stacks: takes what the stack with `key` has kept from its line, and gives
 * it to a stack of `profile`, whose key is `to_key`. The profile must outlive the judgement.
 */
void leaks_move(struct leaks *leaks, uint64_t key, const struct profile *profile, uint32_t to,
		uint64_t to_key);
void leaks_deinit(struct leaks *leaks);

/* The filter as leaks apply it: under `mine`, a stack with no frame of the user's stays whole. */
struct filter leaks_filter(const struct filter *filter);

/* NULL unless that line leaks. */
const struct leak *leaks_find(const struct leaks *leaks, const char *file, int32_t line);
/* Whether a stack of the profile ends on the leak's line. */
bool leak_owns(const struct leak *leak, const struct profile *profile, uint32_t stack);
/* The longest chunks that give enough slots for this much time, as a source's step_ns. */
int64_t leaks_step_ns(int64_t duration_ns);
