/* Narrows chunks to one process and its descendants. */
#pragma once

#include "common/base/map.h"
#include "common/profile/profile.h"

/* Set `root_pid`, and leave the rest zero. */
struct family {
	int32_t root_pid;
	struct map starts; /* from the pid of each descendant to its start_ns */
};

/*
 * Give it the chunks oldest first, as a descendant is known by its ancestors. `into` must be newly
 * initialised, and gets no time if none of the family is in the chunk. Returns false, and leaves
 * `into` alone, if there is nothing to take out.
 */
bool family_narrow(struct family *family, const struct profile *from, struct profile *into);
void family_deinit(struct family *family);
