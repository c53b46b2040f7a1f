/* The lines that hold up an event loop. Time in a library goes to the line that called it. */
#pragma once

#include "cli/query/table.h"

struct blocker {
	struct table_row row; /* of BY_LINE; `sums.own` has the two columns of blocking */
	struct place place;
};

typedef VEC(struct blocker) blocker_vec;

/* Appends those that are worth a word, the worst first. Shares are of the table's basis. */
void blocking_find(const struct table *table, blocker_vec *out);

/* The part of a stack, from its root, that ends on the line to blame for blocking in it. */
uint32_t blocking_culprit(const struct profile *profile, uint32_t leaf);

/* Whether a row blocks for long enough, or often enough, to be marked. */
bool blocking_matters(const struct sums *sums);
