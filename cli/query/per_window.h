/*
 * Compares two profiles for each opening of their windows, so that more traffic is no change.
 *
 * Where several names count, a shift of traffic towards a costly one would be a change too. So each
 * name is weighed down on the side where it has the larger share, until both have the same mix.
 */
#pragma once

#include "cli/query/contrast.h"

/* All zeroes is an empty one. */
struct per_window {
	/* The weights are known only at the end, so the chunks wait here as they were encoded. */
	VEC(struct buffer) chunks[SIDE_COUNT];
};

void per_window_keep(struct per_window *kept, enum side side, const void *chunk, size_t bytes);
/* Whether any opening has closed in what the answer is about. */
bool per_window_has_openings(const struct answer *answer);
/* Adds the chunks, the counts and the lengths to a contrast, which is then to be finished. */
MUST_CHECK bool per_window_fill(const struct per_window *kept, struct contrast *contrast,
				const struct answer *const answers[SIDE_COUNT], struct error *err);
/* Copies a side's profile, with its rows weighed as for the comparison, to a new one. */
void per_window_weigh(const struct contrast *contrast, enum side side, const struct answer *answer,
		      struct profile *into);
void per_window_deinit(struct per_window *kept);
