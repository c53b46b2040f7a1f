/* The places that keep one process's objects, beside what they kept the last time. */
#pragma once

#include "cli/query/census.h"

struct holder_line {
	const struct snapshot_holder *holder; /* from the earlier answer, if it has gone since */
	int64_t bytes, count, bytes_change, count_change;
	bool is_new;
};

/* It points into the answers that it was made from. */
struct holders_table {
	const struct snapshot *answer;
	const char *type;    /* of the objects that count, or NULL for all */
	int64_t previous_ns; /* when the answer that changes count from was taken; 0 for none */
	enum census_sort sort;
	bool leaves_out_children; /* the process has some, and they were not asked about */
	VEC(struct holder_line) lines;
	struct holder_line total;
	int64_t shared_bytes, unseen_bytes, garbage_bytes, changed_bytes; /* parts of the total */
	bool exact;
	VEC(char *) notes;
};

/*
 * Set `answer`, `type`, `sort` and `leaves_out_children` first. `previous` may be NULL, and is
 * passed over unless it is of the same run of the same process.
 */
void holders_table_fill(struct holders_table *table, const struct snapshot *previous);
void holders_table_deinit(struct holders_table *table);

void holder_line_add(struct holder_line *into, const struct holder_line *from);
