/* What the heap states of a merged profile say about the whole of it. */
#pragma once

#include "common/profile/profile.h"

struct footprint {
	uint64_t live_bytes, python_live_bytes; /* of all processes, at the end */
	uint64_t interval_bytes;		/* the longest */
	const struct heap_state *highest;	/* the process with the highest peak; or NULL */
	struct span sampled;			/* from the first start to the last state */
	int64_t since_ns;			/* no live block is older */
	int64_t anew_ns; /* the latest that sampling began again, forgetting live blocks; or 0 */
};

struct footprint footprint_of(const struct profile *profile);

/* The recorded time in which a heap was sampled; all of it if the profile has no heap state. */
int64_t footprint_sampled_ns(const struct profile *profile);

/* Whether its process has exited, or run another program, by the end of the profile. */
bool footprint_has_ended(const struct profile *profile, const struct heap_state *heap);
/* Call after merging, so that such a process has nothing live and each process has one peak. */
void footprint_settle(struct profile *profile);
/* Whether there are heaps, and all their processes have ended. */
bool footprint_is_final(const struct profile *profile);
/* As footprint_settle; but if all have ended, the last keep what they had when they exited. */
void footprint_settle_keeping_last(struct profile *profile);
