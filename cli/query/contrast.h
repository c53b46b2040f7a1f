/*
 * Compares one column of two profiles, per second, and tells change from noise.
 *
 * The standard error of a rate is the larger of two: what counting so many samples allows, and how
 * much the rate varied from chunk to chunk. A row has changed when its difference passes a number
 * of standard errors that rises with the number of rows, since many rows give chance many tries.
 * What does not pile up over time, such as live bytes or a maximum, is compared as it stands.
 */
#pragma once

#include "cli/query/answer.h"
#include "cli/query/twins.h"

struct side_totals {
	struct sums sums;
	double squares; /* of each chunk's amount, over the chunk's seconds */
};

struct contrast_row {
	uint32_t file, function; /* of `twins` and `names` */
	int32_t line, offset;	 /* as of the later side; the offset is from the function's start */
	struct side_totals sides[SIDE_COUNT];

	double rates[SIDE_COUNT]; /* in the column's unit per second; as it is unless a flow */
	double noise;		  /* the largest difference that chance explains */
	double change;		  /* 1 is doubled; infinite for a new row */
	bool significant;
};

struct contrast {
	struct query query; /* set this, with its sort settled, and leave the rest zero */
	struct twins twins;
	struct intern names, keys;
	VEC(struct contrast_row) rows;
	struct contrast_row total;
	double chunks[SIDE_COUNT], host_seconds[SIDE_COUNT];
};

/* Unless `hosts` is 0, the chunk is the sum of that many, and amounts are compared per host. */
void contrast_add(struct contrast *contrast, enum side side, const struct profile *chunk,
		  double hosts);
/* How many hosts a side has at a time, on average; 1 unless they were given. */
double contrast_hosts(const struct contrast *contrast, enum side side, const struct answer *answer);
/* Matches the rows and judges them. Those that changed come first, the largest difference first. */
void contrast_finish(struct contrast *contrast, const struct answer *before,
		     const struct answer *after);
/* The total or a row that matters, if it surely rose by more than this ratio; or NULL. */
const struct contrast_row *contrast_regression(const struct contrast *contrast, double limit);
void contrast_deinit(struct contrast *contrast);

static inline const char *contrast_file(const struct contrast *contrast,
					const struct contrast_row *row)
{
	return intern_get(&contrast->twins.paths, row->file);
}

static inline const char *contrast_function(const struct contrast *contrast,
					    const struct contrast_row *row)
{
	return intern_get(&contrast->names, row->function);
}
