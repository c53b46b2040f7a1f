/*
 * Compares one column of two profiles, per second, run or window, and tells change from noise.
 *
 * The standard error of a rate is the larger of two: what counting so many samples allows, and how
 * much the rate varied from chunk to chunk. A row has changed when its difference passes a number
 * of standard errors that rises with the number of rows, since many rows give chance many tries.
 * The totals of a run have no rate to vary, and its elapsed and CPU time are measured, not sampled.
 * What does not pile up over time, such as live bytes or a maximum, is compared as it stands.
 */
#pragma once

#include "cli/query/answer.h"
#include "cli/query/change.h"

enum per {
	PER_SECOND,
	PER_RUN,
	PER_WINDOW, /* see per_window.h */
	PER_COUNT
};

extern const char *const per_names[PER_COUNT];

struct side_totals {
	struct sums sums;
	/* Of each chunk's amount, over the chunk's seconds: the row's own, and with callees. */
	double squares, callee_squares;
};

/* How long the openings of a window took on one side. */
struct length {
	double mean_ns, variance; /* the variance is that of the mean */
	double count;
};

struct window_change {
	const char *name;
	double openings[SIDE_COUNT], weights[SIDE_COUNT];
	struct length lengths[SIDE_COUNT];
	struct change elapsed; /* all zeroes unless both sides have enough of its openings */
};

struct contrast_row {
	uint32_t file, function; /* of `twins` and `names` */
	int32_t line, offset;	 /* as of the later side; the offset is from the function's start */
	uint32_t depth;		 /* of one of its stacks */
	struct side_totals sides[SIDE_COUNT];
	struct change change;
};

struct contrast {
	struct query query; /* set this, with its sort settled, and leave the rest zero */
	struct twins twins;
	struct intern names, keys;
	double chunks[SIDE_COUNT], host_seconds[SIDE_COUNT];

	enum per per;
	double seconds[SIDE_COUNT]; /* recorded */
	VEC(struct contrast_row) rows;
	struct contrast_row total;
	bool has_elapsed; /* all the time of two runs or windows is compared, so their lengths are
			     too */
	struct change elapsed;
	bool load_explains; /* The elapsed time moved, but by no more than the waiting for a CPU. */
	/* Where a total moved that the rows do not account for. These count their callees. */
	VEC(struct contrast_row) causes;
	metric_id causes_metric;

	/* With PER_WINDOW: all windows together as they are weighed, and each of them. */
	double openings[SIDE_COUNT];
	struct length lengths[SIDE_COUNT];
	double more_queued_ns; /* how much longer an opening waited for a CPU or the GIL afterwards
				*/
	struct intern window_names;
	VEC(struct window_change) windows; /* in the order of their names' ids */
};

/* Unless `hosts` is 0, the chunk is the sum of that many, and amounts are compared per host. */
void contrast_add(struct contrast *contrast, enum side side, const struct profile *chunk,
		  double hosts);
/* For PER_WINDOW: a batch with so many openings of the windows that fit, as it is and as weighed.
 */
void contrast_add_openings(struct contrast *contrast, enum side side, const char *pattern,
			   const struct profile *batch, const struct profile *weighed,
			   double count);
/* NULL if neither side has that window. */
const struct window_change *contrast_window(const struct contrast *contrast, const char *name);
/* How many hosts a side has at a time, on average; 1 unless they were given. */
double contrast_hosts(const struct contrast *contrast, enum side side, const struct answer *answer);
/* Matches the rows and judges them. Those that changed come first, the largest difference first. */
void contrast_finish(struct contrast *contrast, enum per per, const struct answer *before,
		     const struct answer *after);
void contrast_deinit(struct contrast *contrast);

/* Whether the query counts all of a program's time, so that elapsed time belongs beside it. */
bool contrast_is_of_all_time(const struct query *query);

static inline bool window_change_is_shared(const struct window_change *window)
{
	return window->openings[SIDE_BEFORE] > 0 && window->openings[SIDE_AFTER] > 0;
}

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

/* The row's function or, for want of one, its file. */
static inline const char *contrast_title(const struct contrast *contrast,
					 const struct contrast_row *row)
{
	return *contrast_function(contrast, row) ? contrast_function(contrast, row)
						 : contrast_file(contrast, row);
}
