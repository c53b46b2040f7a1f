/*
 * Follows single requests from sighting to sighting, and writes the slow ones to the chunk.
 *
 * A request's *key* is an address, which the next request often has too. Its *stamp* tells it from
 * that next one. A sighting with no stamp proves nothing by itself: it counts only if it lies
 * between two that have one.
 */
#pragma once

#include "daemon/reader/model/image.h"

/* Call this before the place is remembered, since it may give it a stamp. */
void requests_note_sample(struct tally *tally, struct image *image, struct image_thread *thread,
			  struct place *place, const struct record_sample *record);
/* The thread has stayed asleep where it was last seen, until its `rested_ns`. */
void requests_prolong_thread(struct tally *tally, struct image *image, struct image_thread *thread,
			     uint64_t wait_ns);

/* A look has been taken within that time, at one task in `stride`. Zeroes say that none can be. */
void requests_begin_look(struct image *image, struct span taken, size_t stride);
/* That look has found a task of a request. Only with `awaits` is the time charged to its place. */
void requests_note_task(struct tally *tally, struct image *image, struct image_thread *thread,
			const struct place *place, bool awaits);
/* The process has not run since that look. */
void requests_prolong_look(struct image *image, int64_t time_ns);

/* Before a chunk is sent: writes those that have ended. */
void requests_end_chunk(struct tally *tally, struct image *image);
/* The process has gone, or is no longer sampled. */
void requests_end(struct tally *tally, struct image *image);

/* For tally_renew_catalogue. */
void requests_list_stacks(struct image *image, stack_refs *out);
