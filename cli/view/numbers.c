#include "cli/view/numbers.h"

#include "common/base/clock.h"

#include <math.h>

#define HOT_SHARE 0.2
#define WARM_SHARE 0.05
#define END METRIC_COUNT

static const metric_id cpu_set[] = { COLUMN_CPU,       COLUMN_PYTHON, COLUMN_NATIVE,  COLUMN_SYSTEM,
				     COLUMN_CPU_TOTAL, COLUMN_WAIT,   COLUMN_TOUCHED, END };
static const metric_id wall_set[] = { METRIC_WALL,	  COLUMN_CPU,	     COLUMN_WAIT,
				      COLUMN_UTILIZATION, METRIC_WALL_TOTAL, END };

struct numbers numbers_for(const struct answer *answer, bool rates)
{
	const struct query *query = &answer->query;
	struct numbers numbers = { .answer = answer, .rates = rates };
	bool has_sort = false;
	const metric_id *set = query->mode == MODE_WALL ? wall_set : cpu_set;
	uint64_t measured = answer->whole->measured ? answer->whole->measured : COLUMNS_CPU;

	for (; *set != END; set++) {
		bool has_callees = grouping_has_callees(query->by);

		if (!metric_available(*set, measured) || (metric_is_total(*set) && !has_callees))
			continue;
		numbers.metrics[numbers.count++] = *set;
		has_sort |= *set == query->sort;
	}
	if (!has_sort && metric_available(query->sort, measured))
		numbers.metrics[numbers.count++] = query->sort;
	return numbers;
}

/* The metric of which a row has a share. */
static metric_id shared_metric(const struct answer *answer)
{
	const struct query *query = &answer->query;

	return metric_info(query->sort)->unit == UNIT_RATIO ? mode_metric(query->mode)
							    : query->sort;
}

static double share_of(const struct answer *answer, const struct sums *sums)
{
	double whole = metric_value(shared_metric(answer), &answer->whole_sums, 0);

	return whole > 0 ? metric_value(shared_metric(answer), sums, 0) / whole : 0;
}

enum style numbers_heat(const struct answer *answer, const struct sums *sums)
{
	double share = share_of(answer, sums);

	return share >= HOT_SHARE ? STYLE_HOT : share >= WARM_SHARE ? STYLE_WARM : STYLE_PLAIN;
}

bool numbers_matter(const struct answer *answer, const struct sums *sums)
{
	const struct query *query = &answer->query;

	return !grouping_is_code(query->by) ||
	       metric_value(query->sort, sums, answer->whole->cores) > 0 ||
	       (query->sort == mode_metric(query->mode) && mode_ns(query->mode, sums->total));
}

/* How soon a narrow screen does without the column. The kinds of CPU time go together. */
static int spare_of(const struct numbers *numbers, metric_id metric)
{
	const struct answer *answer = numbers->answer;

	if (metric == answer->query.sort)
		return 0;
	// A live screen keeps an empty column, or it would jump when the column fills.
	if (!numbers->rates && metric_value(metric, &answer->table.sums, 1) == 0)
		return 9;
	if (metric == COLUMN_WAIT && answer->query.mode == MODE_CPU)
		return 8;
	if (metric == COLUMN_TOUCHED || metric == COLUMN_UTILIZATION)
		return numbers->rates ? 7 : 5;
	if (metric == COLUMN_PYTHON || metric == COLUMN_NATIVE || metric == COLUMN_SYSTEM)
		return 6;
	// A caller's row has no number but its total.
	return metric_is_total(metric) ? 3 : 4;
}

void numbers_add_columns(const struct numbers *numbers, struct grid *grid)
{
	if (!numbers->rates)
		grid_add_column(grid, (struct grid_column){ "SHARE", .right = true, .spare = 1 });
	for (size_t i = 0; i < numbers->count; i++) {
		metric_id metric = numbers->metrics[i];
		const struct column *info = metric_info(metric);
		struct grid_column column = {
			.right = true,
			.sorted = metric == numbers->answer->query.sort,
			.min_width = 5,
			.spare = spare_of(numbers, metric),
		};
		const char *per = info->unit == UNIT_NS ? "%" : "/s";

		snprintf(column.heading, sizeof(column.heading), "%s%s", info->heading,
			 info->unit == UNIT_RATIO ? "%"
			 : numbers->rates	  ? per
						  : "");
		grid_add_column(grid, column);
	}
}

struct short_text numbers_percent(double ratio)
{
	struct short_text out = { "<0.1" };

	if (ratio == 0 || ratio >= 0.0005)
		snprintf(out.text, sizeof(out.text), "%.*f", ratio < 9.9995, 100 * ratio);
	return out;
}

static struct short_text format_value(enum column_unit unit, double value, double per_ns)
{
	struct short_text out = { "<.01s" };
	double amount = per_ns > 0 ? value * NS_PER_S / per_ns : value;

	if (unit == UNIT_RATIO)
		return numbers_percent(value);
	if (unit == UNIT_BYTES)
		return units_bytes(amount);
	if (unit == UNIT_COUNT)
		snprintf(out.text, sizeof(out.text), "%.*f", per_ns > 0, amount);
	else if (per_ns > 0)
		return numbers_percent(value / per_ns);
	else if (value >= 5 * NS_PER_MS)
		snprintf(out.text, sizeof(out.text), "%.*fs",
			 (value < 9.995 * NS_PER_S) + (value < 99.95 * NS_PER_S), value / NS_PER_S);
	return out;
}

void numbers_add_cells(const struct numbers *numbers, struct grid *grid, const struct sums *sums)
{
	const struct answer *answer = numbers->answer;
	double per_ns = numbers->rates ? (double)profile_duration_ns(answer->whole) : 0;

	if (!numbers->rates && sums && share_of(answer, sums) > 0)
		grid_take(grid, numbers_heat(answer, sums),
			  xasprintf("%s%%", numbers_percent(share_of(answer, sums)).text));
	else if (!numbers->rates)
		grid_add(grid, STYLE_DIM, sums ? "-" : "");
	for (size_t i = 0; i < numbers->count; i++) {
		metric_id metric = numbers->metrics[i];
		double value = sums ? metric_value(metric, sums, answer->whole->cores) : 0;

		if (isnan(value) || value == 0)
			grid_add(grid, STYLE_DIM, sums ? "-" : "");
		else
			grid_add(grid,
				 metric == answer->query.sort ? numbers_heat(answer, sums)
							      : STYLE_PLAIN,
				 format_value(metric_info(metric)->unit, value, per_ns).text);
	}
}
