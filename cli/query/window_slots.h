/* Which windows opened and closed in each slot of a timeline, by name. */
#pragma once

#include "cli/query/period.h"
#include "cli/query/slots.h"

struct window_slot {
	size_t slot;
	const char *name;
	uint64_t closed;
	double total_ns;   /* the lengths of those that closed, and of what stays open */
	bool began_before; /* one that closed here had opened in an earlier slot */
	bool stays_open;   /* one that opened here closed in a later slot, or not at all */
};

/* All zeroes is an empty one. */
struct window_slots {
	struct intern names, keys;
	VEC(struct window_slot) all;
	bool goes_by_sums; /* the list of openings, which has their exact times, is not whole */
};

/* Call this once `slots` has the chunk. */
void window_slots_add(struct window_slots *windows, const struct slots *slots,
		      const struct recording *recording, const struct profile *chunk);
/*
 * Once all chunks are in: adds the listed openings of the period's window, if it has one, and sorts
 * by slot, and within one the window that was open longest first.
 */
void window_slots_finish(struct window_slots *windows, const struct slots *slots,
			 const struct recording *recording, const struct period *period);
void window_slots_deinit(struct window_slots *windows);
