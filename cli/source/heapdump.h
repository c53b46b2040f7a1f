/* What tracemalloc's Snapshot.dump writes, as the live rows of a profile. It may be hostile. */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

struct heapdump {
	uint64_t bytes, blocks;
	size_t cut_depth; /* the frames that tracemalloc kept, if it cut any traceback; or 0 */
};

/*
 * Adds a row for each traceback to `thread` of a profile that has none yet. A dump names no
 * functions, so each line is one of its own. On failure the profile is of no use.
 */
MUST_CHECK bool heapdump_read(const void *data, size_t bytes, struct profile *into, uint32_t thread,
			      struct heapdump *out, struct error *err);
