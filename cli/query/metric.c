#include "cli/query/metric.h"

#include <math.h>
#include <string.h>

#define COLUMNS_WALL (COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT))

const struct column *metric_info(metric_id metric)
{
	static const struct column wall[] = {
		{ "wall_s", "WALL", UNIT_NS, MERGE_SUM, COLUMNS_WALL, "time on and off the CPU" },
		{ "wall_total_s", "TOTAL", UNIT_NS, MERGE_SUM, COLUMNS_WALL,
		  "wall time with callees, recursion counted once" },
	};

	return metric < COLUMN_COUNT ? &columns[metric] : &wall[metric - COLUMN_COUNT];
}

bool metric_available(metric_id metric, uint64_t measured)
{
	return (metric_info(metric)->needs & measured) == metric_info(metric)->needs;
}

bool metric_is_total(metric_id metric)
{
	return metric == COLUMN_CPU_TOTAL || metric == METRIC_WALL_TOTAL;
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

	for (unsigned column = 0; column < STORED_COLUMN_COUNT; column++)
		if (wanted & COLUMN_BIT(column))
			sum += values[column];
	return sum;
}

double metric_value(metric_id metric, const struct sums *sums, uint32_t cores)
{
	const struct column *info = metric_info(metric);
	uint64_t sum = sum_of(info->needs, metric_is_total(metric) ? sums->total : sums->own);

	if (info->unit != UNIT_RATIO)
		return (double)sum;
	uint32_t shared_by = metric == COLUMN_CORE_UTILIZATION ? cores : 1;

	if (!sum || !shared_by)
		return NAN;
	return (double)sum_of(COLUMNS_CPU, sums->own) / (double)sum / shared_by;
}

const char *mode_name(enum mode mode)
{
	return mode == MODE_WALL ? "wall" : "cpu";
}

metric_id mode_metric(enum mode mode)
{
	return mode == MODE_WALL ? METRIC_WALL : COLUMN_CPU;
}

metric_id mode_total_metric(enum mode mode)
{
	return mode == MODE_WALL ? METRIC_WALL_TOTAL : COLUMN_CPU_TOTAL;
}

uint64_t mode_ns(enum mode mode, const uint64_t values[STORED_COLUMN_COUNT])
{
	return sum_of(metric_info(mode_metric(mode))->needs, values);
}
