#include "cli/query/metric.h"

#include "cli/query/openings.h"
#include "common/base/clock.h"

#include <math.h>
#include <string.h>

#define COLUMNS_WALL (COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT))
#define COLUMNS_GROWTH (COLUMN_BIT(COLUMN_ALLOC) | COLUMN_BIT(COLUMN_FREED))
#define AT(metric) [(metric)-COLUMN_COUNT]

static const struct column worked_out[METRIC_COUNT - COLUMN_COUNT] = {
	AT(METRIC_WALL) = { "wall_s", "WALL", UNIT_NS, MERGE_SUM, COLUMNS_WALL,
			    "time on and off the CPU" },
	AT(METRIC_WALL_TOTAL) = { "wall_total_s", "TOTAL", UNIT_NS, MERGE_SUM, COLUMNS_WALL,
				  "wall time with callees, recursion counted once" },
	AT(METRIC_GIL_TOTAL) = { "gil_total_s", "TOTAL", UNIT_NS, MERGE_SUM, COLUMN_BIT(COLUMN_GIL),
				 "time holding the GIL, with callees" },
	AT(METRIC_AWAIT_TOTAL) = { "await_total_s", "TOTAL", UNIT_NS, MERGE_SUM,
				   COLUMN_BIT(COLUMN_AWAIT),
				   "time suspended here or in what is awaited from here" },
	AT(METRIC_LOOP_SHARE) = { "loop_block_share", "BLOCKING", UNIT_RATIO, MERGE_SUM,
				  COLUMN_BIT(COLUMN_LOOP_BLOCK),
				  "the part of the event loops' time that it held them up" },
	AT(METRIC_ALLOC_TOTAL) = { "alloc_total_bytes", "TOTAL", UNIT_BYTES, MERGE_SUM,
				   COLUMN_BIT(COLUMN_ALLOC), "bytes allocated, with callees" },
	AT(METRIC_ALLOC_RATE) = { "alloc_bytes_per_s", "ALLOC/s", UNIT_BYTES, MERGE_SUM,
				  COLUMN_BIT(COLUMN_ALLOC), "bytes allocated each second" },
	AT(METRIC_NATIVE_SHARE) = { "native_alloc_share", "NATIVE", UNIT_RATIO, MERGE_SUM,
				    COLUMN_BIT(COLUMN_ALLOC) | COLUMN_BIT(COLUMN_PYTHON_ALLOC),
				    "the part that did not use CPython's allocators" },
	AT(METRIC_GROWTH) = { "growth_bytes", "GROWTH", UNIT_BYTES, MERGE_SUM, COLUMNS_GROWTH,
			      "bytes allocated here, less those that were freed" },
	AT(METRIC_GROWTH_RATE) = { "growth_bytes_per_s", "GROWTH/s", UNIT_BYTES, MERGE_SUM,
				   COLUMNS_GROWTH, "growth each second" },
	AT(METRIC_LIVE_TOTAL) = { "live_total_bytes", "TOTAL", UNIT_BYTES, MERGE_LATEST,
				  COLUMN_BIT(COLUMN_LIVE), "live bytes, with callees" },
	AT(METRIC_AT_PEAK_TOTAL) = { "at_peak_total_bytes", "TOTAL", UNIT_BYTES, MERGE_AT_PEAK,
				     COLUMN_BIT(COLUMN_AT_PEAK),
				     "bytes live at the peak, with callees" },
	AT(METRIC_GPU_TOTAL) = { "gpu_total_s", "TOTAL", UNIT_NS, MERGE_SUM, COLUMN_BIT(COLUMN_GPU),
				 "GPU time with callees" },
	AT(METRIC_GPU_BYTES) = { "gpu_bytes", "GPUMEM", UNIT_BYTES, MERGE_SUM,
				 COLUMN_BIT(COLUMN_GPU_READINGS) | COLUMN_BIT(COLUMN_GPU_BYTES_SUM),
				 "the process's mean GPU memory while it was here" },
	AT(METRIC_OPENINGS) = { "count", "COUNT", UNIT_COUNT, MERGE_SUM, COLUMNS_CPU,
				"by window: how many openings closed" },
	AT(METRIC_CPU_EACH) = { "cpu_each_s", "CPU/EACH", UNIT_NS, MERGE_SUM, COLUMNS_CPU,
				"by window: the mean CPU time of an opening" },
	AT(METRIC_WALL_EACH) = { "wall_each_s", "WALL/EACH", UNIT_NS, MERGE_SUM, COLUMNS_CPU,
				 "by window: the mean length of an opening" },
	AT(METRIC_P50) = { "p50_s", "P50", UNIT_NS, MERGE_SUM, COLUMNS_CPU,
			   "by window: the length that half do not exceed" },
	AT(METRIC_P99) = { "p99_s", "P99", UNIT_NS, MERGE_SUM, COLUMNS_CPU,
			   "by window: the length that 99% do not exceed" },
	AT(METRIC_MAX_WALL) = { "max_s", "MAX", UNIT_NS, MERGE_MAX, COLUMNS_CPU,
				"by window: the longest opening" },
};

static const struct {
	metric_id own, total;
} totals[] = {
	{ COLUMN_CPU, COLUMN_CPU_TOTAL },	  { METRIC_WALL, METRIC_WALL_TOTAL },
	{ COLUMN_GIL, METRIC_GIL_TOTAL },	  { COLUMN_AWAIT, METRIC_AWAIT_TOTAL },
	{ COLUMN_ALLOC, METRIC_ALLOC_TOTAL },	  { COLUMN_LIVE, METRIC_LIVE_TOTAL },
	{ COLUMN_AT_PEAK, METRIC_AT_PEAK_TOTAL }, { COLUMN_GPU, METRIC_GPU_TOTAL },
};

static const struct {
	const char *name;
	metric_id metric;
} modes[MODE_COUNT] = {
	[MODE_CPU] = { "cpu", COLUMN_CPU },
	[MODE_WALL] = { "wall", METRIC_WALL },
	[MODE_GIL] = { "gil", COLUMN_GIL },
};

const struct column *metric_info(metric_id metric)
{
	return metric < COLUMN_COUNT ? &columns[metric] : &worked_out[metric - COLUMN_COUNT];
}

bool metric_available(metric_id metric, uint64_t measured)
{
	return columns_available(metric_info(metric)->needs, measured);
}

bool metric_is_total(metric_id metric)
{
	for (size_t i = 0; i < ARRAY_LEN(totals); i++)
		if (totals[i].total == metric)
			return true;
	return false;
}

metric_id metric_with_callees(metric_id metric)
{
	for (size_t i = 0; i < ARRAY_LEN(totals); i++)
		if (totals[i].own == metric)
			return totals[i].total;
	return metric;
}

static bool is_quotient(metric_id metric)
{
	return metric_info(metric)->unit == UNIT_RATIO || metric == METRIC_ALLOC_RATE ||
	       metric == METRIC_GROWTH_RATE || metric == METRIC_GPU_BYTES ||
	       metric_is_of_openings(metric);
}

bool metric_is_flow(metric_id metric)
{
	return metric_info(metric)->merge == MERGE_SUM && !is_quotient(metric);
}

bool metric_adds_up(metric_id metric)
{
	return metric_info(metric)->merge != MERGE_MAX && !is_quotient(metric) &&
	       metric != METRIC_GROWTH;
}

bool metric_is_heap(metric_id metric)
{
	return metric_info(metric)->needs & COLUMNS_HEAP;
}

bool metric_is_of_openings(metric_id metric)
{
	return metric >= METRIC_OPENINGS && metric <= METRIC_MAX_WALL;
}

bool metric_find(const char *name, metric_id *out_metric)
{
	size_t len = strlen(name);

	for (metric_id metric = 0; metric < METRIC_COUNT; metric++) {
		const struct column *info = metric_info(metric);
		const char *unit = info->unit == UNIT_NS ? "_s" : "_bytes";

		if (!info->heading)
			continue;
		if (!strcasecmp(name, info->heading) ||
		    (!strncasecmp(name, info->name, len) &&
		     (!info->name[len] || !strcmp(info->name + len, unit)))) {
			*out_metric = metric;
			return true;
		}
	}
	return false;
}

static uint64_t sum_of(uint64_t wanted, const uint64_t values[STORED_COLUMN_COUNT])
{
	uint64_t sum = 0;

	for (; wanted; wanted &= wanted - 1)
		sum += values[__builtin_ctzll(wanted)];
	return sum;
}

static double over(double amount, double whole)
{
	return whole > 0 ? amount / whole : NAN;
}

static double value_of_openings(metric_id metric, const struct sums *sums)
{
	const struct window_sum *sum = sums->basis.openings;

	if (!sum || (!sum->closed.count && metric != METRIC_OPENINGS))
		return NAN;
	switch (metric) {
	case METRIC_OPENINGS:
		return (double)sum->closed.count;
	case METRIC_CPU_EACH:
		return (double)sum_of(COLUMNS_CPU, sums->own) / openings_worth(sum);
	case METRIC_WALL_EACH:
		return (double)sum->closed.total_ns / (double)sum->closed.count;
	case METRIC_MAX_WALL:
		return (double)sum->closed.max_ns;
	default:
		return (double)histogram_quantile_ns(&sum->closed,
						     metric == METRIC_P50 ? 0.5 : 0.99);
	}
}

double metric_value(metric_id metric, const struct sums *sums, uint32_t cores)
{
	const uint64_t *own = sums->own;
	double allocated = (double)own[COLUMN_ALLOC], freed = (double)own[COLUMN_FREED];
	double heap_s = (double)sums->basis.heap_ns / NS_PER_S;

	if (metric_is_of_openings(metric))
		return value_of_openings(metric, sums);
	switch (metric) {
	case COLUMN_UTILIZATION:
	case COLUMN_CORE_UTILIZATION:
		return over((double)sum_of(COLUMNS_CPU, own),
			    (double)sum_of(COLUMNS_WALL, own) *
				    (metric == COLUMN_UTILIZATION ? 1 : cores));
	case METRIC_LOOP_SHARE:
		return over((double)own[COLUMN_LOOP_BLOCK], (double)sums->basis.loop_ns);
	case METRIC_ALLOC_RATE:
		return over(allocated, heap_s);
	case METRIC_NATIVE_SHARE:
		return over(fmax(allocated - (double)own[COLUMN_PYTHON_ALLOC], 0), allocated);
	case METRIC_GROWTH:
		return allocated - freed;
	case METRIC_GROWTH_RATE:
		return over(allocated - freed, heap_s);
	case METRIC_GPU_BYTES:
		return over((double)own[COLUMN_GPU_BYTES_SUM], (double)own[COLUMN_GPU_READINGS]);
	default:
		return (double)sum_of(metric_info(metric)->needs,
				      metric_is_total(metric) ? sums->total : own);
	}
}

uint64_t metric_queued_ns(const struct sums *sums, uint64_t measured)
{
	uint64_t ns = sums->own[COLUMN_WAIT];

	if (column_available(COLUMN_CPU_WAIT, measured))
		return sums->own[COLUMN_CPU_WAIT];
	// Older history has no such column. There it is most of what the other reasons leave.
	for (enum column_id id = COLUMN_GIL_WAIT; id <= COLUMN_CHILD_WAIT; id++)
		ns -= MIN(ns, sums->own[id]);
	return columns_available(COLUMN_RANGE(COLUMN_GIL_WAIT, COLUMN_CHILD_WAIT), measured) ? ns
											     : 0;
}

const char *mode_name(enum mode mode)
{
	return modes[mode].name;
}

metric_id mode_metric(enum mode mode)
{
	return modes[mode].metric;
}

metric_id mode_total_metric(enum mode mode)
{
	return metric_with_callees(mode_metric(mode));
}

uint64_t mode_ns(enum mode mode, const uint64_t values[STORED_COLUMN_COUNT])
{
	return sum_of(metric_info(mode_metric(mode))->needs, values);
}
