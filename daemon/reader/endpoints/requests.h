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
void requests_end_thread(struct image *image, const struct image_thread *thread, int64_t time_ns);

/* A look at tasks. Of a crowd, it has seen the share with the number `phase`, out of `stride`. */
struct request_look {
	struct span taken;
	size_t phase, stride;
	bool is_whole; /* false if the process has not run since the look before */
};

void requests_begin_look(struct image *image, struct request_look look);
/* That look has found a task of a request. Only with `awaits` is the time charged to its place. */
void requests_note_task(struct tally *tally, struct image *image, struct image_thread *thread,
			const struct place *place, bool awaits);
void requests_end_look(struct image *image);
/* The process has not run since the last whole look, and all its tasks have been seen since. */
void requests_prolong_look(struct image *image, int64_t time_ns);
/* Tasks can no longer be looked at. */
void requests_lose_looks(struct image *image);

/* The wall clock has been set, so the requests that are under way cannot be timed. */
void requests_note_clock_step(struct image *image);

/* Before a chunk is sent: writes those that have ended. */
void requests_end_chunk(struct tally *tally, struct image *image, int64_t time_ns);
/* The process has gone, or is no longer sampled. */
void requests_end(struct tally *tally, struct image *image, int64_t time_ns);

/* For tally_renew_catalogue. */
void requests_list_stacks(struct image *image, stack_refs *out);
