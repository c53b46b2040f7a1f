/* Judges how a process has ended, and makes a record from its last moments if it ended badly. */
#pragma once

#include "daemon/reader/model/image.h"

/* How many records of each cause have had their details in the present minute. */
struct death_allowance {
	int64_t minute;
	uint32_t used[DEATH_CAUSE_COUNT];
};

/* For an image that is being closed. It adds nothing unless the process has ended badly. */
void deaths_add(struct tally *tally, struct image *image, struct death_allowance *allowance);
