/* What a period's window holds: the rows that carry its name, and the time that it was open. */
#pragma once

#include "cli/model/recording.h"
#include "cli/query/period.h"

/* `into` must be newly initialised. False if the window was never open in this chunk. */
bool window_narrow(const struct period *period, const struct recording *recording,
		   const struct profile *from, struct profile *into);
/* Lost samples and cost belong to no row, so a part that has `taken` samples gets its share. */
void window_share_counters(struct profile *profile, uint64_t taken);
