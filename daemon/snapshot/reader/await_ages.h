/*
 * How long tasks have been in their present awaits at least, which no task records: for as long
 * as they are watched and found unchanged each time.
 */
#pragma once

#include "daemon/python/asyncio.h"

/* All zeroes is one that has seen nothing. */
struct await_ages {
	struct map by_entry; /* by entry */
};

/* Looks at every task again and again for that long. `cache` is the memory of `objects`. */
void await_ages_observe(struct await_ages *ages, struct asyncio *asyncio,
			const struct objects *objects, struct remote_cache *cache,
			int64_t duration_ns);
/* Since when, on the monotonic clock, a task has been as it was just read; 0 if it has moved. */
int64_t await_ages_since_ns(const struct await_ages *ages, const struct objects *objects,
			    raddr_t entry, const struct task *task, const chain_vec *chains);
void await_ages_deinit(struct await_ages *ages);
