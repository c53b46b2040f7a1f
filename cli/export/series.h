/* A profile over time, in equal slots: CPU time by kind, and the course of the heaviest lines. */
#pragma once

#include "cli/query/answer.h"

#define SERIES_MAX_SLOTS 120

struct series_line {
	double cpu_ns[SERIES_MAX_SLOTS], touched_bytes[SERIES_MAX_SLOTS];
	double live_byte_s[SERIES_MAX_SLOTS]; /* over a slot's recorded seconds, this is its mean */
};

struct series {
	const struct answer *answer;
	struct span extent;
	size_t slots;
	double all[STORED_COLUMN_COUNT][SERIES_MAX_SLOTS]; /* of the columns that are flows */
	uint64_t live_bytes; /* as last seen; `all` has them as byte-seconds */
	struct intern keys;  /* of the lines that are followed */
	struct series_line *lines;
};

/* `lines` is the answer's profile by source line. */
void series_init(struct series *series, const struct answer *answer, const struct table *lines);
void series_deinit(struct series *series);

/* Filters a chunk as the answer was, and spreads it evenly over the time that it covers. */
void series_add(struct series *series, const struct profile *chunk);
/* NULL for a line that is not followed. */
struct series_line *series_find(const struct series *series, const char *file, int32_t line);
