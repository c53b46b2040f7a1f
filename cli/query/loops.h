/*
 * What the time that code held up event loops is a share of: the wall time of the loops that it
 * held up. Each counts by how much it was held up, so an idle loop does not dilute a blocked one.
 */
#pragma once

#include "common/profile/profile.h"

/* All zeroes is an empty one. A group is whatever the caller adds up, numbered from 0. */
struct loop_blocks {
	struct intern keys;
	VEC(uint64_t) blocked_ns; /* of each group in each loop */
};

void loop_blocks_add(struct loop_blocks *blocks, uint32_t group, const struct profile *profile,
		     const struct row *sample);
/*
 * The loop_ns of each of `count` groups; the caller frees it. `whole` is the profile before any
 * filter, since that has all the time of the loops.
 */
uint64_t *loop_blocks_bases(const struct loop_blocks *blocks, const struct profile *whole,
			    size_t count);
void loop_blocks_deinit(struct loop_blocks *blocks);
