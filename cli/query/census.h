/* One process's objects by type, beside those of its previous census. */
#pragma once

#include "cli/model/snapshot.h"
#include "common/base/vec.h"

enum census_sort {
	CENSUS_BY_BYTES,
	CENSUS_BY_COUNT,
	CENSUS_BY_BYTES_CHANGE,
	CENSUS_BY_COUNT_CHANGE,
	CENSUS_BY_TYPE,
	CENSUS_SORT_COUNT,
};

extern const char *const census_sort_names[CENSUS_SORT_COUNT];

MUST_CHECK bool census_sort_parse(const char *text, enum census_sort *out, struct error *err);
/* Adds without overflow, since a damaged heap can claim any size. */
int64_t census_plus(int64_t a, int64_t b);

struct census_line {
	const char *type;
	int64_t count, bytes, tracked_count;
	int64_t count_change, bytes_change;
};

/* It points into the answers that it was made from. */
struct census_table {
	const struct snapshot *answer;
	int64_t previous_ns; /* when the census that changes count from was taken; 0 for none */
	enum census_sort sort;
	VEC(struct census_line) lines; /* with the types that have gone since then */
	struct census_line total;
	bool exact;
	VEC(char *) notes; /* what is uncertain */
};

/* `previous` may be NULL, and is passed over unless it is of the same run of the same process. */
void census_table_init(struct census_table *table, const struct snapshot *answer,
		       const struct snapshot *previous, enum census_sort sort);
void census_table_deinit(struct census_table *table);

void census_line_add(struct census_line *into, const struct census_line *from);
