/*
 * The order of a thread's samples, for --timeline. A step is written when the thread's lines,
 * state or windows change, and each chunk opens by saying again where every thread stands, so that
 * it can be read without the chunks before it.
 */
#pragma once

#include "daemon/reader/model/image.h"

/*
 * The thread was seen at `place`. Call this with the timeline off too: a sleeper is not read again
 * when it comes on.
 */
void steps_note(struct tally *tally, struct image *image, struct image_thread *thread,
		struct place place, enum step_state state, int64_t time_ns);
/* The thread has gone, or is followed no further. */
void steps_end(struct tally *tally, struct image_thread *thread, int64_t time_ns);

/* For every thread: a chunk has begun, the timeline has come on, or a window has changed. */
void steps_review(struct tally *tally, struct image *image, int64_t time_ns);
void steps_end_all(struct tally *tally, struct image *image, int64_t time_ns);
