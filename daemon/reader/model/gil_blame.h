/*
 * Charges the time that threads waited for the GIL to the rows that held it, as COLUMN_GIL_BLOCK.
 *
 * A poll that finds a thread waiting says nothing of the holder. So both the waits and the samples
 * of holders are noted with their times, and each wait goes to the holder that was seen nearest to
 * it. That is done as the chunk ends, since the kernel's samples arrive later than the polls do.
 */
#pragma once

#include "daemon/reader/model/tally.h"

/* A moment at which a thread was seen to wait for the GIL or to hold it. */
struct gil_sighting {
	int64_t time_ns;
	int64_t weight_ns; /* the time that it stands for */
	int32_t tid;
	uint32_t row; /* of a holder: its index in the chunk */
};

typedef VEC(struct gil_sighting) gil_sighting_vec;

/* Of one image in one chunk. All zeroes is an empty one. */
struct gil_blame {
	gil_sighting_vec waits, holds;
};

/* For a thread that was the same throughout the `weight_ns` up to `time_ns`. */
void gil_blame_add_stretch(gil_sighting_vec *sightings, struct gil_sighting stretch);
/* Charges the chunk's rows and forgets all. Returns the time for which no holder was seen. */
uint64_t gil_blame_settle(struct gil_blame *blame, struct profile *chunk);
void gil_blame_deinit(struct gil_blame *blame);
