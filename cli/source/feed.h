/* A profile that follows a source: each poll fetches only the chunks that are new. */
#pragma once

#include "cli/source/source.h"

struct kept_chunk {
	struct span span;
	void *data;
	size_t bytes;
};

struct feed {
	struct source *source;
	int64_t window_ns;	 /* 0 for the whole recording */
	struct time_range range; /* without a window: the part that is held */
	struct profile profile;	 /* every poll invalidates pointers into it */

	VEC(struct kept_chunk) kept; /* those in the window, if there is one */
	int64_t after, generation;
	bool overlapping; /* takes every chunk that meets the range, and not only its own */
	/* Called after each merge, with the start of what was merged; or NULL. */
	void (*compact)(void *context, struct profile *profile, int64_t settled_ns);
	void *context;
	/* Unless NULL, may change each chunk before it is merged. Steps are never kept. */
	void (*prepare)(const struct feed *feed, struct profile *chunk);
	const void *wanted;
};

/* The source must outlive the feed. */
void feed_init(struct feed *feed, struct source *source, int64_t window_ns);
void feed_deinit(struct feed *feed);

/* On failure the profile is still usable, and a later poll carries on from it. */
MUST_CHECK bool feed_poll(struct feed *feed, struct error *err);
/* Loads another window or, for 0, a range. On failure the feed keeps the one that it had. */
MUST_CHECK bool feed_set_window(struct feed *feed, int64_t window_ns, struct time_range range,
				struct error *err);
