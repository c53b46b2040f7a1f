/* The work that comes round by the clock: the cost against the cap, and the end of each chunk. */
#pragma once

#include "daemon/collect/family.h"

struct chunks {
	struct family *family;
	int64_t next_chores_ns, next_end_ns;
	int64_t unreported_cost_ns;
	uint64_t owed_flush_token; /* the caller sets it */
};

/* For every turn of the loop, and at `next_end_ns` at the latest. */
void chunks_step(struct chunks *chunks);

/* Ends the last chunk. */
void chunks_finish(struct chunks *chunks);
