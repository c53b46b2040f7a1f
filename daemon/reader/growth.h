/*
 * What each line of one process has added to its memory in the last five to ten seconds. It is
 * taken from the rows of each chunk, and has its own copies of names, since chunks do not last.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/reader/model/tally.h"

struct growth {
	struct map lines;
	int64_t older_ns, newer_ns; /* when each of the two periods began */
};

void growth_init(struct growth *growth, int64_t time_ns);
void growth_deinit(struct growth *growth);

void growth_add_row(struct growth *growth, const struct profile *chunk, const struct row *row);
/* At the end of each chunk: forgets the older period once the newer is long enough. */
void growth_age(struct growth *growth, int64_t time_ns);
/* Gives the death the lines that grew most: by the heap if that was sampled, or else by pages. */
void growth_write(const struct growth *growth, struct tally *tally, struct death *death);
