#include "cli/view/numbers.h"

#include "cli/view/badge.h"
#include "common/base/clock.h"

#include <math.h>

#define HOT_SHARE 0.2
#define WARM_SHARE 0.05
#define SPARE_WHEN_EMPTY 14
#define END METRIC_COUNT
/* In a set: the sorted metric with its callees. */
#define WITH_CALLEES (METRIC_COUNT + 1)

/* A column, and how soon a narrow screen does without it. Equals go together. FUNCTION has 30. */
struct choice {
	metric_id metric;
	int spare;
};

static const struct choice cpu_set[] = {
	{ COLUMN_CPU, 4 },	   { COLUMN_PYTHON, 8 },
	{ COLUMN_NATIVE, 8 },	   { COLUMN_SYSTEM, 8 },
	{ COLUMN_CPU_TOTAL, 3 },   { COLUMN_GC, 31 },
	{ COLUMN_WAIT, 13 },	   { COLUMN_AWAIT, 33 },
	{ METRIC_LOOP_SHARE, 32 }, { COLUMN_TOUCHED, 7 },
	{ COLUMN_ALLOC, 7 },	   { COLUMN_LIVE, 5 },
	{ METRIC_GROWTH, 6 },	   { COLUMN_GPU, 4 },
	{ METRIC_GPU_BYTES, 9 },   { END, 0 },
};
static const struct choice wall_set[] = {
	{ METRIC_WALL, 7 },
	{ COLUMN_CPU, 6 },
	{ COLUMN_WAIT, 5 },
	{ COLUMN_GIL_WAIT, 9 },
	{ COLUMN_UTILIZATION, 8 },
	{ METRIC_WALL_TOTAL, 3 },
	{ END, 0 },
};
static const struct choice gil_set[] = {
	{ COLUMN_GIL, 4 },
	{ METRIC_GIL_TOTAL, 3 },
	{ COLUMN_GIL_BLOCK, 4 },
	{ COLUMN_GIL_WAIT, 4 },
	{ COLUMN_GC, 5 },
	{ COLUMN_CPU, 6 },
	{ END, 0 },
};
static const struct choice heap_set[] = {
	{ COLUMN_LIVE, 4 },	    { METRIC_GROWTH, 4 },
	{ COLUMN_ALLOC, 4 },	    { WITH_CALLEES, 5 },
	{ METRIC_NATIVE_SHARE, 7 }, { COLUMN_MAX_LIVE, 8 },
	{ COLUMN_AT_PEAK, 10 },	    { COLUMN_COPY, 9 },
	{ COLUMN_TOUCHED, 11 },	    { END, 0 },
};
static const struct choice task_set[] = {
	{ COLUMN_CPU, 5 },	  { COLUMN_AWAIT, 4 },	       { WITH_CALLEES, 6 },
	{ METRIC_LOOP_SHARE, 4 }, { COLUMN_LONGEST_BLOCK, 4 }, { END, 0 },
};
static const struct choice endpoint_set[] = {
	{ COLUMN_CPU, 2 },	{ COLUMN_WAIT, 3 },  { COLUMN_AWAIT, 3 }, { METRIC_LOOP_SHARE, 9 },
	{ COLUMN_TOUCHED, 10 }, { COLUMN_ALLOC, 7 }, { COLUMN_LIVE, 5 },  { METRIC_GROWTH, 6 },
	{ COLUMN_GPU, 4 },	{ END, 0 },
};
static const struct choice window_set[] = {
	{ COLUMN_CPU, 5 }, { METRIC_OPENINGS, 0 }, { METRIC_CPU_EACH, 2 }, { METRIC_WALL_EACH, 2 },
	{ METRIC_P50, 3 }, { METRIC_P99, 2 },	   { METRIC_MAX_WALL, 3 }, { END, 0 },
};
static const struct choice gpu_set[] = {
	{ COLUMN_GPU, 4 },
	{ METRIC_GPU_TOTAL, 3 },
	{ METRIC_GPU_BYTES, 4 },
	{ COLUMN_MAX_GPU_BYTES, 5 },
	{ COLUMN_CPU, 6 },
	{ COLUMN_WAIT, 7 },
	{ END, 0 },
};

static const struct choice *set_for(const struct query *query, metric_id lead)
{
	uint64_t needs = metric_info(lead)->needs;

	if (query->by == BY_WINDOW)
		return window_set;
	if (needs & COLUMNS_HEAP)
		return heap_set;
	if (needs & COLUMNS_GPU)
		return gpu_set;
	if (query->by == BY_ENDPOINT && query->mode != MODE_GIL && !query->filter.request_waits &&
	    !(needs & ~(COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT) | COLUMN_BIT(COLUMN_AWAIT))))
		return endpoint_set;
	if (needs & COLUMNS_ASYNC || (query->by == BY_TASK && query->mode == MODE_CPU))
		return task_set;
	if (query->mode == MODE_WALL || needs & COLUMNS_WAIT_REASON)
		return wall_set;
	if (query->mode == MODE_GIL ||
	    needs & (COLUMN_BIT(COLUMN_GIL) | COLUMN_BIT(COLUMN_GIL_BLOCK)))
		return gil_set;
	return cpu_set;
}

/* The heap may have been sampled for only a part of the time, so its rates are metrics apart. */
static metric_id as_shown(const struct numbers *numbers, metric_id metric)
{
	metric_id sort = numbers->answer->query.sort;
	metric_id rate = metric == COLUMN_ALLOC	   ? METRIC_ALLOC_RATE
			 : metric == METRIC_GROWTH ? METRIC_GROWTH_RATE
						   : metric;

	return metric != sort && (numbers->rates || rate == sort) ? rate : metric;
}

static void add_metric(struct numbers *numbers, metric_id metric, int spare)
{
	for (size_t i = 0; i < numbers->count; i++)
		if (numbers->metrics[i] == metric)
			return;
	numbers->spares[numbers->count] = spare;
	numbers->metrics[numbers->count++] = metric;
}

struct numbers numbers_for(const struct answer *answer, bool rates)
{
	const struct query *query = &answer->query;
	struct numbers numbers = { .answer = answer, .rates = rates };
	metric_id lead = query->lead ?: query->sort;
	uint64_t measured = answer->profile->measured ?: COLUMNS_CPU;
	const struct choice *set = set_for(query, lead);

	for (const struct choice *choice = set; choice->metric != END; choice++) {
		metric_id metric = choice->metric == WITH_CALLEES
					   ? metric_with_callees(lead)
					   : as_shown(&numbers, choice->metric);

		// Beside the heap, touched pages are a poor second.
		if (!metric_available(metric, measured) ||
		    (choice->metric == WITH_CALLEES && !metric_is_total(metric)) ||
		    (metric_is_total(metric) && !grouping_has_callees(query->by)) ||
		    (metric == COLUMN_TOUCHED && set != heap_set && measured & COLUMNS_HEAP))
			continue;
		add_metric(&numbers, metric, choice->spare);
	}
	if (metric_available(query->sort, measured))
		add_metric(&numbers, query->sort, 0);
	numbers.reasons = measured & COLUMNS_WAIT_REASON & ~COLUMN_BIT(COLUMN_GIL_WAIT) &&
			  (set == wall_set || set == endpoint_set || lead == COLUMN_WAIT);
	return numbers;
}

/* The metric of which a row has a share; END if rows are no parts of a whole. */
static metric_id shared_metric(const struct answer *answer)
{
	metric_id sort = answer->query.sort;

	if (sort == COLUMN_UTILIZATION || sort == COLUMN_CORE_UTILIZATION)
		return mode_metric(answer->query.mode);
	return sort == METRIC_ALLOC_RATE ? COLUMN_ALLOC : metric_adds_up(sort) ? sort : END;
}

static double share_of(const struct answer *answer, const struct sums *sums)
{
	metric_id metric = shared_metric(answer);
	double whole = metric == END ? 0 : metric_value(metric, &answer->share_sums, 0);

	return whole > 0 && sums != answer->idle ? metric_value(metric, sums, 0) / whole : 0;
}

enum style numbers_heat(const struct answer *answer, const struct sums *sums)
{
	double share = share_of(answer, sums);

	return share >= HOT_SHARE ? STYLE_HOT : share >= WARM_SHARE ? STYLE_WARM : STYLE_PLAIN;
}

bool numbers_matter(const struct answer *answer, const struct sums *sums)
{
	const struct query *query = &answer->query;
	metric_id sort = query->sort;
	const uint64_t *own = sums->own;

	if (!metric_available(sort, answer->profile->measured))
		return false;
	if (!grouping_is_code(query->by) ||
	    fabs(metric_value(sort, sums, answer->whole->cores)) > 0)
		return true;
	// Once a process has exited nothing is live, and its lines still have something to say.
	if (sort == COLUMN_LIVE && own[COLUMN_ALLOC])
		return true;
	// The lines of one task are all that it does.
	if (sort == COLUMN_AWAIT && query->filter.owner && mode_ns(MODE_WALL, own))
		return true;
	if (sort != mode_metric(query->mode))
		return false;
	if (mode_ns(query->mode, sums->total))
		return true;
	if (query->mode == MODE_GIL)
		return own[COLUMN_GIL_WAIT] || own[COLUMN_GIL_BLOCK];
	return query->mode == MODE_CPU &&
	       (own[COLUMN_LIVE] || own[COLUMN_ALLOC] || own[COLUMN_GPU] || blocking_matters(sums));
}

static int spare_of(const struct numbers *numbers, size_t index)
{
	const struct answer *answer = numbers->answer;
	metric_id metric = numbers->metrics[index];

	if (metric == answer->query.sort)
		return 0;
	// A live screen keeps an empty column, or it would jump when the column fills.
	if (!numbers->rates && !(fabs(metric_value(metric, &answer->table.sums, 1)) > 0) &&
	    metric != METRIC_GROWTH)
		return MAX(numbers->spares[index], SPARE_WHEN_EMPTY);
	if (metric == COLUMN_TOUCHED && numbers->rates)
		return numbers->spares[index] + 3;
	return numbers->spares[index];
}

/* Any number of tasks may be suspended at once, so their rate is a count and no percentage. */
static bool counts_tasks(const struct numbers *numbers, metric_id metric)
{
	return numbers->rates && metric_with_callees(metric) == METRIC_AWAIT_TOTAL;
}

void numbers_add_columns(const struct numbers *numbers, struct grid *grid)
{
	if (!numbers->rates && shared_metric(numbers->answer) != END)
		grid_add_column(grid, (struct grid_column){ "SHARE", .right = true, .spare = 1 });
	for (size_t i = 0; i < numbers->count; i++) {
		metric_id metric = numbers->metrics[i];
		const struct column *info = metric_info(metric);
		struct grid_column column = {
			.right = true,
			.sorted = metric == numbers->answer->query.sort,
			.min_width = 5,
			.spare = spare_of(numbers, i),
		};
		const char *per = info->unit == UNIT_NS ? "%" : "/s";

		if (counts_tasks(numbers, metric))
			per = metric == COLUMN_AWAIT ? "ING" : "";
		snprintf(column.heading, sizeof(column.heading), "%s%s", info->heading,
			 info->unit == UNIT_RATIO		    ? "%"
			 : numbers->rates && metric_is_flow(metric) ? per
								    : "");
		grid_add_column(grid, column);
	}
	if (numbers->reasons)
		grid_add_column(grid, (struct grid_column){ "WHY", .min_width = 6, .spare = 4 });
}

struct short_text numbers_percent(double ratio)
{
	struct short_text out = { "<0.1" };

	if (ratio == 0 || ratio >= 0.0005)
		snprintf(out.text, sizeof(out.text), "%.*f", ratio < 9.9995, 100 * ratio);
	return out;
}

struct short_text numbers_length(double ns)
{
	static const char *const units[] = { "µs", "ms", "s" };
	double amount = ns / NS_PER_US;
	struct short_text out;
	size_t unit = 0;

	for (; amount >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
		amount /= 1000;
	snprintf(out.text, sizeof(out.text), "%.*f%s", (amount < 9.995) + (amount < 99.95), amount,
		 units[unit]);
	return out;
}

struct short_text numbers_signed_bytes(double bytes)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%s%.20s", bytes < 0 ? "" : "+",
		 units_bytes(bytes).text);
	return out;
}

static struct short_text format_value(const struct numbers *numbers, metric_id metric, double value)
{
	const struct answer *answer = numbers->answer;
	enum column_unit unit = metric_info(metric)->unit;
	int64_t per_ns = metric_is_heap(metric) ? answer->whole_sums.basis.heap_ns
						: profile_duration_ns(answer->whole);
	bool as_rate = numbers->rates && metric_is_flow(metric) && per_ns > 0;
	double amount = as_rate ? value * NS_PER_S / (double)per_ns : value;
	struct short_text out = { "<.01s" };

	if (unit == UNIT_RATIO)
		return numbers_percent(value);
	if (metric == METRIC_GROWTH || metric == METRIC_GROWTH_RATE)
		return numbers_signed_bytes(amount);
	if (unit == UNIT_BYTES)
		return units_bytes(amount);
	if (unit == UNIT_NS && metric_is_of_openings(metric))
		return numbers_length(value);
	if (unit == UNIT_COUNT)
		snprintf(out.text, sizeof(out.text), "%.*f", as_rate, amount);
	else if (as_rate && counts_tasks(numbers, metric))
		snprintf(out.text, sizeof(out.text), "%.*f",
			 (amount < 0.995 * NS_PER_S) + (amount < 99.95 * NS_PER_S),
			 amount / NS_PER_S);
	else if (as_rate)
		return numbers_percent(amount / NS_PER_S);
	else if (value >= 5 * NS_PER_MS)
		snprintf(out.text, sizeof(out.text), "%.*fs",
			 (value < 9.995 * NS_PER_S) + (value < 99.95 * NS_PER_S), value / NS_PER_S);
	return out;
}

void numbers_add_cells(const struct numbers *numbers, struct grid *grid, const struct sums *sums)
{
	const struct answer *answer = numbers->answer;
	bool has_share = !numbers->rates && shared_metric(answer) != END;

	if (has_share && sums && share_of(answer, sums) > 0)
		grid_take(grid, numbers_heat(answer, sums),
			  xasprintf("%s%%", numbers_percent(share_of(answer, sums)).text));
	else if (has_share)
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
				 format_value(numbers, metric, value).text);
	}
	if (numbers->reasons)
		grid_add(grid, STYLE_PLAIN, sums ? badge_wait_reason(answer, sums).text : "");
}
