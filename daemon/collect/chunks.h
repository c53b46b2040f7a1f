/*
 * The work that comes round by the clock: the cost against the cap, and the end of each chunk.
 *
 * When nothing has run for a while, the recording *rests*: the tracer sleeps until the next whole
 * minute, and makes one chunk of all that time. If anything wakes it sooner, it first makes the
 * chunk of each second that it has slept through.
 */
#pragma once

#include "daemon/collect/family.h"

struct chunks {
	struct family *family;
	int64_t next_chores_ns, next_end_ns;
	int64_t active_ns;   /* when a thread was last awake */
	int64_t rest_end_ns; /* 0 unless it rests */
	int64_t unreported_cost_ns;
	uint64_t owed_flush_token; /* the caller sets it */
};

/* For the start of every turn of the loop. */
void chunks_catch_up(struct chunks *chunks);

/* For every turn of the loop, and at the latest at `rest_end_ns` or else `next_end_ns`. */
void chunks_step(struct chunks *chunks);

/* Ends the last chunk. */
void chunks_finish(struct chunks *chunks);
