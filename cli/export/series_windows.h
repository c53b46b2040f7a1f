/* The windows in one slot of a series: for how long each was open, and its openings. */
#pragma once

#include "cli/model/recording.h"
#include "common/profile/profile.h"

struct series_window {
	uint32_t name;	       /* a string of the series' book */
	struct span extent;    /* from the first moment at which it was open to the last */
	int64_t recorded_ns;   /* what a report on this window takes as its duration */
	struct window_sum sum; /* of all processes */
};

typedef VEC(struct series_window) series_window_vec;

/* Gathers the time for which windows were open, chunk by chunk. All zeroes is an empty one. */
struct window_times {
	struct intern names;
	VEC(struct profile *) times; /* for each name: a profile that has only spans */
};

void window_times_add(struct window_times *times, const struct recording *recording,
		      const struct profile *chunk);
/* Moves them to `out` with the book's sums of windows, and leaves both empty for the next slot. */
void window_times_take(struct window_times *times, const struct recording *recording,
		       struct profile *book, series_window_vec *out);
void window_times_deinit(struct window_times *times);

void series_window_vec_deinit(series_window_vec *windows);
