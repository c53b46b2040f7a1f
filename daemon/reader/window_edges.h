/*
 * The openings and closings of windows. A program's edge takes a while to reach the ring, behind
 * samples that were taken after it. So the edges of a batch are gathered first, and each takes
 * effect before the first sample of its thread that has a later time.
 */
#pragma once

#include "daemon/reader/model/image.h"

struct window_edges {
	VEC(const struct record_window *) ahead; /* in the ring; NULL once one has taken effect */
	size_t reached;				 /* how many of them the batch has come to */
	uint64_t position;			 /* in the ring, up to which they are gathered */
};

/* Begins a batch whose end is settled. If windows are busy, it waits for those on their way. */
void window_edges_gather(struct window_edges *edges, const struct ring *ring);
/* Call this before the sample is added. */
void window_edges_precede(struct window_edges *edges, struct tally *tally, struct image *image,
			  const struct record_sample *sample);
/* The same before a look at the tasks, which was taken at that time, is applied. */
void window_edges_precede_look(struct window_edges *edges, struct tally *tally, struct image *image,
			       int64_t time_ns);
/* The batch has come to this edge. `image` may be NULL. */
void window_edges_reach(struct window_edges *edges, struct tally *tally, struct image *image,
			const struct record_window *record);

/* Adds a stretch for which a window was open to the chunk's sums. */
void window_edges_count(struct tally *tally, struct image *image,
			const struct record_opening *record);
