/* The stacks that a question's rows name by their hashes. */
#pragma once

#include "cli/fleet/ask.h"
#include "cli/query/filter.h"

/* All zeroes is one in which every hash stands for all code. */
struct book {
	struct profile code;
	struct intern hashes;
	VEC(uint32_t) stacks; /* of `code`, for each hash */
	uint32_t *copies;     /* for each of its stacks: that in the current chunk plus one, or 0 */
};

/* Call it after the rows have been asked for, so that it has those that arrived meanwhile. */
MUST_CHECK bool book_load(struct book *book, const struct question *question, struct error *err);
void book_deinit(struct book *book);

/* Before the first book_copy into each profile. */
void book_turn_page(struct book *book);
uint32_t book_copy(struct book *book, uint64_t hash, struct profile *into);

/*
 * SQL that maps `stack` to one of at most three stacks that the filter treats as it does that one.
 * Totals by host then need no row for each host and stack. The caller frees it.
 */
char *book_fold(const struct book *book, const struct filter *filter);
