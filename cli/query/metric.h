/* The numbers that a view can show or sort by: every column, and what is worked out from them. */
#pragma once

#include "common/base/error.h"
#include "common/profile/column.h"

/* A metric below COLUMN_COUNT is that column. */
typedef unsigned metric_id;

enum {
	METRIC_WALL = COLUMN_COUNT,
	METRIC_WALL_TOTAL,
	METRIC_GIL_TOTAL,
	METRIC_AWAIT_TOTAL,
	METRIC_LOOP_SHARE,
	METRIC_ALLOC_TOTAL,
	METRIC_ALLOC_RATE,
	METRIC_NATIVE_SHARE,
	METRIC_GROWTH,
	METRIC_GROWTH_RATE,
	METRIC_LIVE_TOTAL,
	METRIC_AT_PEAK_TOTAL,
	METRIC_GPU_TOTAL,
	METRIC_GPU_BYTES,
	/* These are of a window's openings, and so only for a table by window. */
	METRIC_OPENINGS,
	METRIC_CPU_EACH,
	METRIC_WALL_EACH,
	METRIC_P50,
	METRIC_P99,
	METRIC_MAX_WALL,
	METRIC_COUNT
};

enum mode {
	MODE_CPU,
	MODE_WALL,
	MODE_GIL,
	MODE_COUNT
};

/* What rates and shares are taken of. */
struct basis {
	int64_t heap_ns;  /* the recorded time in which a heap was sampled */
	uint64_t loop_ns; /* the wall time of the event loops that were held up; see loops.h */
	const struct window_sum *openings; /* in a table by window, which owns it; or NULL */
};

/* The stored columns of a group of samples. `total` includes callees, each sample once. */
struct sums {
	uint64_t own[STORED_COLUMN_COUNT], total[STORED_COLUMN_COUNT];
	struct basis basis;
};

const struct column *metric_info(metric_id metric);
bool metric_available(metric_id metric, uint64_t measured);
bool metric_is_total(metric_id metric);
/* The same with callees; itself if there is no such metric. */
metric_id metric_with_callees(metric_id metric);
/* Whether it piles up over time, so that it has a rate. Live bytes, maxima and ratios do not. */
bool metric_is_flow(metric_id metric);
/* Whether it is never negative and a whole is the sum of its rows, so that stacks can weigh it. */
bool metric_adds_up(metric_id metric);
/* Whether it comes from the sampled heap, and is an estimate. */
bool metric_is_heap(metric_id metric);
bool metric_is_of_openings(metric_id metric);
/* Takes a column's name, with or without its unit, or its heading, in any case. */
bool metric_find(const char *name, metric_id *out_metric);

/* In the metric's unit. NAN for a ratio, a rate or a mean of nothing. Growth may be negative. */
double metric_value(metric_id metric, const struct sums *sums, uint32_t cores);
/* The time that went to waiting for a CPU; 0 if that cannot be told. */
uint64_t metric_queued_ns(const struct sums *sums, uint64_t measured);

const char *mode_name(enum mode mode);
/* The time that the mode counts: the row's own, or with callees. */
metric_id mode_metric(enum mode mode);
metric_id mode_total_metric(enum mode mode);
uint64_t mode_ns(enum mode mode, const uint64_t values[STORED_COLUMN_COUNT]);
