/*
 * A call tree as a list to print: parents first, siblings by size, and small ones added up.
 *
 * Inverted, the roots are the functions that have an amount of their own, and below each are its
 * callers. `own` and `total` are then still the root function's, when called through that chain.
 *
 * Folding makes one row of a chain of library frames that each pass nearly all on to the next.
 * What else they call then hangs below that row.
 */
#pragma once

#include "cli/export/calltree.h"

struct outline_row {
	uint32_t label, depth;
	uint32_t
		pruned; /* unless 0, the row stands for this many small siblings and has no label */
	uint32_t folded, last_label; /* unless 0, it stands for so many frames from `label` on */
	uint64_t own, total;
};

struct outline {
	/* Set these, and leave the rest zero. */
	bool inverted, folds;
	uint64_t least;	  /* the total or, inverted, the own amount that a row must have */
	size_t max_depth; /* 0 for any */
	VEC(struct outline_row) rows;
};

void outline_fill(struct outline *outline, const struct calltree *tree);
void outline_deinit(struct outline *outline);
