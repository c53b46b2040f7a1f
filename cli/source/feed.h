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
	int64_t window_ns;	/* 0 for the whole recording */
	struct profile profile; /* every poll invalidates pointers into it */

	VEC(struct kept_chunk) kept; /* those in the window, if there is one */
	int64_t after, generation;
};

/* The source must outlive the feed. */
void feed_init(struct feed *feed, struct source *source, int64_t window_ns);
void feed_deinit(struct feed *feed);

/* On failure the profile is still usable, and a later poll carries on from it. */
MUST_CHECK bool feed_poll(struct feed *feed, struct error *err);
/* Loads another window. On failure the feed keeps the one that it had. */
MUST_CHECK bool feed_set_window(struct feed *feed, int64_t window_ns, struct error *err);
