/* `tree --trace`: the calls in order of time. */
#pragma once

#include "cli/inquiry/inquiry.h"

/* For an opened inquiry. Spans under `least_share` of the time, or at `depth` unless 0, are left
 * out. */
MUST_CHECK bool tree_trace_print(struct inquiry *inquiry, const struct options *options,
				 double least_share, size_t depth, struct error *err);
