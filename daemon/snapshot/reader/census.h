/* The snapshot "census": objects by type. It never pauses the process. */
#pragma once

#include "daemon/python/census.h"
#include "daemon/snapshot/reader/snapshot.h"

snapshot_fn census_answer;

/* Adds the members that say how a walk of the heap went. */
void census_describe_walk(const struct image *image, const struct census *census, bool running,
			  int64_t took_ns, json_t *answer);
