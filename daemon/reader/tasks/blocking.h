/*
 * Finds the lines that hold up an event loop. A *stretch* is a thread's samples within one callback
 * of its loop. Once they span BLOCKING_FROM_NS, each is charged the time since the one before.
 */
#pragma once

#include "common/base/clock.h"
#include "daemon/reader/model/image.h"

#define BLOCKING_FROM_NS (20 * NS_PER_MS)

/* The thread was at `place` at this time, having spent `amounts` since it was last accounted for.
 */
void blocking_note(struct tally *tally, struct image *image, struct image_thread *thread,
		   const struct place *place, struct amounts amounts, int64_t time_ns);
/* It has slept on at `place` for that long. */
void blocking_prolong(struct tally *tally, struct image *image, struct image_thread *thread,
		      const struct place *place, uint64_t wait_ns);
void blocking_destroy(struct stretch *stretch);
