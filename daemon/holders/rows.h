/*
 * What each place retains: the objects that would go if its head let go, which are those that the
 * head dominates. They are all of the place's part of the tree but what can be reached from outside
 * without passing the head. So one pass over the edges finds them, and no dominator tree is built.
 *
 * Every object is in exactly one row.
 */
#pragma once

#include "daemon/holders/places.h"

struct holder_row {
	char *path;
	const char *kind; /* "place", "rest", "shared", "unseen", "garbage", "changed" or "small" */
	const char *type;
	uint64_t bytes, count;
	uint64_t other_references; /* to its head, besides the one that the path names */
};

/* All zeroes, but for `places`. */
struct holder_rows {
	struct places *places;
	uint32_t *place_of; /* by node */
	VEC(struct holder_row) all;
};

void holder_rows_add_up(struct holder_rows *rows);
void holder_rows_deinit(struct holder_rows *rows);
