/*
 * What any range of a process's anonymous memory adds to its PSS. A page that is not resident
 * weighs nothing, a shared one weighs the mean share of such pages, and the weight of a copy of the
 * parent's page is kept apart.
 */
#pragma once

#include "daemon/ipc/page_list.h"
#include "daemon/remote/maps.h"

struct page_weights {
	struct remote unswapped;
	struct remote *mem;
	const struct page_run *runs;
	size_t count, latest;
	double *before; /* for each run, the weight of all before it */
	double share;	/* of a shared page */

	uint64_t resident_bytes, shared_bytes;
	double weight, copy_weight; /* of all pages but the copies, and of those */
	bool has_swap;
};

/* Borrows the runs and `mem`. */
void page_weights_init(struct page_weights *weights, const struct page_list *list,
		       const struct page_run *runs, size_t count, struct remote *mem);
void page_weights_deinit(struct page_weights *weights);

/* In bytes, without the copies. It is quickest for ranges that come in order. */
double page_weights_of(struct page_weights *weights, struct address_range range);

/* The process's memory, with zeroes for the pages in swap: reading those would bring them back. */
struct remote *page_weights_unswapped(struct page_weights *weights);
