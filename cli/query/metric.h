/* The numbers that a view can show or sort by: every column, and wall time. */
#pragma once

#include "common/base/error.h"
#include "common/profile/column.h"

/* A metric below COLUMN_COUNT is that column. */
typedef unsigned metric_id;

enum {
	METRIC_WALL = COLUMN_COUNT,
	METRIC_WALL_TOTAL,
	METRIC_COUNT
};

enum mode {
	MODE_CPU,
	MODE_WALL
};

/* The stored columns of a group of samples. `total` includes callees, each sample once. */
struct sums {
	uint64_t own[STORED_COLUMN_COUNT], total[STORED_COLUMN_COUNT];
};

const struct column *metric_info(metric_id metric);
bool metric_available(metric_id metric, uint64_t measured);
bool metric_is_total(metric_id metric);
/* Takes a column's name, with or without its unit, or its heading, in any case. */
bool metric_find(const char *name, metric_id *out_metric);

/* In the metric's unit. NAN for a ratio of nothing. */
double metric_value(metric_id metric, const struct sums *sums, uint32_t cores);

const char *mode_name(enum mode mode);
/* The time that the mode counts: the row's own, or with callees. */
metric_id mode_metric(enum mode mode);
metric_id mode_total_metric(enum mode mode);
uint64_t mode_ns(enum mode mode, const uint64_t values[STORED_COLUMN_COUNT]);
