#include "cli/query/contrast.h"

#include "cli/query/footprint.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <math.h>
#include <string.h>

/* Page faults are sampled too, and one sample stands for about this much. */
#define TOUCHED_GRAIN_BYTES (256 * 1024)
/* How much the time of two like runs differs by how they start and end. */
#define RUN_NOISE_NS (100.0 * NS_PER_MS)
/* Rows account for a change in the total if they hold this much of it, and a cause this much. */
#define ACCOUNTED_SHARE 0.5
#define CAUSE_SHARE 0.2
#define CAUSES_MAX 5
#define OWN_CAUSES_FIRST 3

const char *const per_names[PER_COUNT] = {
	[PER_SECOND] = "second", [PER_RUN] = "run", [PER_WINDOW] = "window"
};

/* What one side's amounts are measured with. */
struct scale {
	double seconds; /* or openings: what amounts are divided by */
	double grain;
	double chunks; /* 0 if their scatter is no noise */
	uint32_t cores;
	struct basis basis;
};

/* What is compared in each row. */
struct measure {
	metric_id metric;
	bool with_callees;
	struct scale scales[SIDE_COUNT];
};

/* A ratio is as uncertain as the amount in it. */
static metric_id counted_metric(metric_id metric)
{
	if (metric_info(metric)->unit != UNIT_RATIO)
		return metric;
	return metric == METRIC_NATIVE_SHARE ? COLUMN_ALLOC
	       : metric == METRIC_LOOP_SHARE ? COLUMN_LOOP_BLOCK
					     : COLUMN_CPU;
}

static double value_of(metric_id metric, struct sums sums, bool with_callees, uint32_t cores)
{
	if (with_callees)
		memcpy(sums.own, sums.total, sizeof(sums.own));
	return metric_value(metric, &sums, cores);
}

static void add_totals(struct side_totals *sum, const struct side_totals *part)
{
	columns_add(sum->sums.own, part->sums.own);
	columns_add(sum->sums.total, part->sums.total);
	sum->squares += part->squares;
	sum->callee_squares += part->callee_squares;
}

/* Flows come chunk by chunk, and levels once, from the merged profile. */
static void add_sums(const struct contrast *contrast, struct side_totals *sum,
		     const struct sums *sums, double seconds, bool levels)
{
	metric_id metric = counted_metric(contrast->query.sort);
	struct side_totals part = { .sums = *sums };

	for (size_t id = 0; id < STORED_COLUMN_COUNT; id++)
		if ((columns[id].merge != MERGE_SUM) != levels)
			part.sums.own[id] = part.sums.total[id] = 0;
	if (metric_is_flow(metric) && seconds > 0) {
		part.squares = pow(value_of(metric, part.sums, false, 0), 2) / seconds;
		part.callee_squares = pow(value_of(metric, part.sums, true, 0), 2) / seconds;
	}
	add_totals(sum, &part);
}

/* The row with this file, function and offset, which is added if it is new. */
static struct contrast_row *find_row(struct contrast *contrast, const struct contrast_row *like,
				     uint32_t file)
{
	uint32_t key[] = { file, like->function, (uint32_t)like->offset };
	uint32_t id = intern_add(&contrast->keys, key, sizeof(key));

	if (id == contrast->rows.len)
		vec_push(&contrast->rows, (struct contrast_row){ .function = like->function,
								 .offset = like->offset });
	// The later side is added last, so its names stay.
	contrast->rows.items[id].file = like->file;
	contrast->rows.items[id].line = like->line;
	contrast->rows.items[id].depth = like->depth;
	return &contrast->rows.items[id];
}

static uint32_t depth_of(const struct profile *profile, uint32_t stack)
{
	uint32_t depth = 0;

	for (; stack != NO_CALLER; stack = profile_stack(profile, stack)->caller)
		depth++;
	return depth;
}

/* A profile to add, and what of it. */
struct addition {
	const struct profile *profile;
	const char *pattern; /* of the windows */
	double seconds;	     /* or openings */
	bool levels, rows, total;
};

static void add_profile(struct contrast *contrast, enum side side, struct addition addition)
{
	AUTO(profile_deinit) struct profile filtered;
	AUTO(table_deinit) struct table table;
	const struct profile *chunk = addition.profile;
	enum grouping by = contrast->query.by;
	const struct filter filter = query_filter(&contrast->query);
	bool levels = addition.levels;

	profile_init(&filtered);
	if (!filter_is_empty(&filter)) {
		filter_apply(&filter, chunk, &filtered);
		chunk = &filtered;
	}
	table_init_within(&table, chunk, chunk, by, addition.pattern);
	if (addition.total)
		add_sums(contrast, &contrast->total.sides[side], &table.sums, addition.seconds,
			 levels);
	if (!addition.rows)
		return;
	VEC_EACH(row, &table.rows) {
		const struct window_sum *own =
			contrast->per == PER_WINDOW ? row->sums.basis.openings : NULL;
		struct place place = table_place(&table, row);
		AUTO(mem_release)
		char *owner = grouping_is_owner(by)
				      ? table_owner_title(table.profile, row->thread, by, NULL)
				      : NULL;

		if (owner)
			place = (struct place){ "", owner, .library = "",
						.process = place.process };
		const char *name = by == BY_FILE && *place_home(place) ? "" : place.function;
		struct contrast_row like = {
			.file = twins_add(&contrast->twins, place_home(place), side,
					  place.process->pid),
			.function = intern_add(&contrast->names, name, strlen(name)),
			.line = by == BY_FILE ? 0 : place.line,
			.offset = by == BY_LINE ? (int32_t)((int64_t)place.line - place.first_line)
						: 0,
			.depth = levels ? depth_of(table.profile, row->stack) : 0,
		};

		add_sums(contrast, &find_row(contrast, &like, like.file)->sides[side], &row->sums,
			 own ? (double)own->closed.count : addition.seconds, levels);
	}
}

void contrast_add(struct contrast *contrast, enum side side, const struct profile *chunk,
		  double hosts)
{
	double seconds = (double)profile_duration_ns(chunk) / NS_PER_S;

	add_profile(contrast, side,
		    (struct addition){ chunk, .seconds = hosts > 0 ? hosts * seconds : seconds,
				       .rows = true, .total = true });
	contrast->chunks[side]++;
	contrast->host_seconds[side] += hosts * seconds;
}

void contrast_add_openings(struct contrast *contrast, enum side side, const char *pattern,
			   const struct profile *batch, const struct profile *weighed, double count)
{
	// A window's own row is divided by its own count, and needs no weight.
	bool by_window = contrast->query.by == BY_WINDOW;

	contrast->per = PER_WINDOW;
	add_profile(
		contrast, side,
		(struct addition){ weighed, pattern, count, .rows = !by_window, .total = true });
	if (by_window)
		add_profile(contrast, side, (struct addition){ batch, pattern, .rows = true });
	contrast->chunks[side] += count > 0;
}

const struct window_change *contrast_window(const struct contrast *contrast, const char *name)
{
	uint32_t id;

	return intern_find(&contrast->window_names, name, strlen(name), &id)
		       ? &contrast->windows.items[id]
		       : NULL;
}

double contrast_hosts(const struct contrast *contrast, enum side side, const struct answer *answer)
{
	double seconds = (double)profile_duration_ns(answer->whole) / NS_PER_S;

	return contrast->host_seconds[side] > 0 ? contrast->host_seconds[side] / seconds : 1;
}

static void join_twins(struct contrast *contrast)
{
	AUTO(mem_release) struct contrast_row *rows = contrast->rows.items;
	size_t len = contrast->rows.len;

	twins_match(&contrast->twins);
	intern_deinit(&contrast->keys);
	contrast->keys = (struct intern){ 0 };
	memset(&contrast->rows, 0, sizeof(contrast->rows));
	for (size_t i = 0; i < len; i++) {
		struct contrast_row *row =
			find_row(contrast, &rows[i], twins_leader(&contrast->twins, rows[i].file));

		for (enum side side = 0; side < SIDE_COUNT; side++)
			add_totals(&row->sides[side], &rows[i].sides[side]);
	}
}

static struct scale scale_of(const struct contrast *contrast, metric_id metric, enum side side,
			     const struct answer *answer)
{
	enum column_unit unit = metric_info(metric)->unit;
	double taken = (double)answer->whole->counters[COUNTER_TAKEN];
	double cpu_ns = (double)mode_ns(MODE_CPU, answer->whole_sums.own);
	// The rate may have been lowered, and then each sample stands for more.
	double sample_ns = fmax((double)answer_sample_ns(answer), taken > 0 ? cpu_ns / taken : 0);

	struct scale scale = {
		.seconds = contrast->seconds[side],
		.chunks = contrast->per == PER_RUN ? 0 : contrast->chunks[side],
		.grain = unit == UNIT_NS      ? sample_ns
			 : unit == UNIT_BYTES ? TOUCHED_GRAIN_BYTES
					      : 1,
		.cores = answer->whole->cores,
		.basis = answer->whole_sums.basis,
	};

	if (metric_is_heap(metric)) {
		scale.seconds = (double)scale.basis.heap_ns / NS_PER_S;
		if (unit == UNIT_BYTES)
			scale.grain = fmax((double)footprint_of(answer->whole).interval_bytes, 1);
	}
	if (!metric_is_flow(metric) || contrast->per == PER_RUN)
		scale.seconds = 1;
	if (metric_is_flow(metric) || metric_adds_up(metric))
		scale.seconds *= contrast_hosts(contrast, side, answer);
	if (metric_is_flow(metric) && contrast->per == PER_WINDOW)
		scale.seconds = contrast->openings[side];
	return scale;
}

static struct measure measure_of(const struct contrast *contrast, metric_id metric,
				 const struct answer *const answers[SIDE_COUNT])
{
	struct measure measure = { .metric = metric };

	for (enum side side = 0; side < SIDE_COUNT; side++)
		measure.scales[side] =
			scale_of(contrast, counted_metric(metric), side, answers[side]);
	return measure;
}

/* A sampled block stands for more blocks the smaller they are, so each row has its own grain. */
static double grain_of(const struct measure *measure, const struct contrast_row *row,
		       enum side side)
{
	metric_id metric = counted_metric(measure->metric);
	double blocks = 0, samples = 0;

	if (!metric_is_heap(metric) || metric_info(metric)->unit != UNIT_COUNT)
		return measure->scales[side].grain;
	for (enum side each = 0; each < SIDE_COUNT; each++) {
		blocks += (double)row->sides[each].sums.total[COLUMN_ALLOC_COUNT];
		samples += (double)row->sides[each].sums.total[COLUMN_ALLOC_SAMPLES];
	}
	return fmax(blocks / fmax(samples, 1), 1);
}

static double amount_in(const struct measure *measure, const struct contrast_row *row,
			enum side side)
{
	double amount = value_of(counted_metric(measure->metric), row->sides[side].sums,
				 measure->with_callees, 0);

	return isnan(amount) ? 0 : amount;
}

/* Of one side's rate, if its true value is `rate`. */
static double variance_of(const struct measure *measure, const struct contrast_row *row,
			  enum side side, double rate)
{
	const struct scale *scale = &measure->scales[side];
	const struct side_totals *totals = &row->sides[side];
	double scatter = (measure->with_callees ? totals->callee_squares : totals->squares) -
			 pow(amount_in(measure, row, side), 2) / scale->seconds;

	return fmax(rate * grain_of(measure, row, side),
		    scale->chunks > 0 ? scatter / fmax(scale->chunks - 1, 1) : 0) /
	       scale->seconds;
}

static void judge(const struct measure *measure, struct contrast_row *row, double errors)
{
	const struct scale *scales = measure->scales;
	bool is_ratio = measure->metric != counted_metric(measure->metric);
	double amounts[SIDE_COUNT], rates[SIDE_COUNT], if_alike = 0, as_seen = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		struct sums *sums = &row->sides[side].sums;

		sums->basis = scales[side].basis;
		amounts[side] = amount_in(measure, row, side);
		rates[side] =
			is_ratio ? fmax(metric_value(measure->metric, sums, scales[side].cores), 0)
				 : amounts[side] / scales[side].seconds;
	}
	double pooled = (fabs(amounts[SIDE_BEFORE]) + fabs(amounts[SIDE_AFTER])) /
			(scales[SIDE_BEFORE].seconds + scales[SIDE_AFTER].seconds);

	// A long side sets the pooled rate, by which a few samples in a short one would prove much.
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if_alike += variance_of(measure, row, side, pooled);
		as_seen +=
			variance_of(measure, row, side, fabs(amounts[side]) / scales[side].seconds);
	}
	double error = sqrt(fmax(if_alike, as_seen));

	if (is_ratio && pooled > 0)
		error *= (rates[SIDE_BEFORE] + rates[SIDE_AFTER]) / 2 / pooled;
	row->change = change_of(rates[SIDE_BEFORE], rates[SIDE_AFTER], error, errors);
}

static struct change measured_change(double before_ns, double after_ns)
{
	return change_of(before_ns, after_ns, RUN_NOISE_NS / FEWEST_ERRORS, FEWEST_ERRORS);
}

bool contrast_is_of_all_time(const struct query *query)
{
	metric_id metric = metric_with_callees(query->sort);

	return (metric == COLUMN_CPU_TOTAL || metric == METRIC_WALL_TOTAL) &&
	       !query->filter.include.len && !query->filter.exclude.len &&
	       !filter_picks_threads(&query->filter);
}

static void judge_total(struct contrast *contrast, const struct measure *measure)
{
	struct change *total = &contrast->total.change;

	judge(measure, &contrast->total, FEWEST_ERRORS);
	contrast->has_elapsed =
		contrast->per != PER_SECOND && contrast_is_of_all_time(&contrast->query);
	if (!contrast->has_elapsed || contrast->per != PER_RUN)
		return;
	*total = measured_change(total->rates[SIDE_BEFORE], total->rates[SIDE_AFTER]);
	contrast->elapsed = measured_change(contrast->seconds[SIDE_BEFORE] * NS_PER_S,
					    contrast->seconds[SIDE_AFTER] * NS_PER_S);
}

static bool has_amount(const struct measure *measure, const struct contrast_row *row)
{
	return amount_in(measure, row, SIDE_BEFORE) != 0 ||
	       amount_in(measure, row, SIDE_AFTER) != 0;
}

static struct measure measure_for_row(const struct contrast *contrast, struct measure measure,
				      const struct contrast_row *row)
{
	const struct window_change *window =
		contrast->query.by == BY_WINDOW && metric_is_flow(counted_metric(measure.metric))
			? contrast_window(contrast, contrast_function(contrast, row))
			: NULL;

	for (enum side side = 0; window && side < SIDE_COUNT; side++) {
		measure.scales[side].seconds =
			window->openings[side] > 0 ? window->openings[side] : 1;
		measure.scales[side].chunks =
			fmin(measure.scales[side].chunks, window->lengths[side].count);
	}
	return measure;
}

static void judge_rows(struct contrast *contrast, const struct measure *measure)
{
	size_t count = 0;

	VEC_EACH(row, &contrast->rows)
		count += has_amount(measure, row);
	double errors = change_errors_needed(count);

	VEC_EACH(row, &contrast->rows) {
		struct measure own = measure_for_row(contrast, *measure, row);

		judge(&own, row, errors);
	}
}

/* Every caller up to the root holds a change. The one that it makes up the most of is nearest. */
static double nearness(const struct contrast_row *row)
{
	const double *rates = row->change.rates;
	double size = fabs(change_difference(&row->change));

	return size * pow(size / fmax(fabs(rates[SIDE_BEFORE]), fabs(rates[SIDE_AFTER])), 3);
}

static int compare_causes(const void *a_pointer, const void *b_pointer)
{
	const struct contrast_row *a = a_pointer, *b = b_pointer;

	if (nearness(a) != nearness(b))
		return nearness(a) > nearness(b) ? -1 : 1;
	return (a->depth < b->depth) - (a->depth > b->depth);
}

static void sort_causes(struct contrast *contrast)
{
	if (contrast->causes.len)
		qsort(contrast->causes.items, contrast->causes.len, sizeof(struct contrast_row),
		      compare_causes);
}

/* A long chain of library calls must not push out the user's own function that made them. */
static void keep_best_causes(struct contrast *contrast)
{
	struct contrast_row *causes = contrast->causes.items;
	size_t own = 0;

	sort_causes(contrast);
	for (size_t i = 0; i < contrast->causes.len && own < OWN_CAUSES_FIRST; i++) {
		struct contrast_row cause = causes[i];

		if (!filter_library_path(contrast_file(contrast, &cause))) {
			memmove(causes + own + 1, causes + own, (i - own) * sizeof(cause));
			causes[own++] = cause;
		}
	}
	contrast->causes.len = MIN(contrast->causes.len, CAUSES_MAX);
	sort_causes(contrast);
}

static void find_causes(struct contrast *contrast, struct measure measure, double moved)
{
	measure.with_callees = true;
	contrast->causes_metric = measure.metric;
	VEC_EACH(row, &contrast->rows) {
		struct contrast_row cause = *row;

		judge(&measure, &cause, FEWEST_ERRORS);
		if (change_difference(&cause.change) / moved >= CAUSE_SHARE)
			vec_push(&contrast->causes, cause);
	}
	keep_best_causes(contrast);
}

static void explain_total(struct contrast *contrast, const struct measure *measure,
			  const struct answer *const answers[SIDE_COUNT])
{
	double moved = change_difference(&contrast->total.change), accounted = 0;
	double elapsed = change_difference(&contrast->elapsed);

	VEC_EACH(row, &contrast->rows)
		if (row->change.significant && change_difference(&row->change) * moved > 0 &&
		    !text_equal(contrast_function(contrast, row), FRAME_UNKNOWN))
			accounted += change_difference(&row->change);
	if (contrast->query.by == BY_WINDOW)
		return;
	if (contrast->elapsed.significant && moved / elapsed < ACCOUNTED_SHARE) {
		find_causes(contrast, measure_of(contrast, METRIC_WALL, answers), elapsed);
		// A task that takes longer may only be suspended for longer.
		if (!contrast->causes.len && contrast->per == PER_WINDOW)
			find_causes(contrast, measure_of(contrast, COLUMN_AWAIT, answers), elapsed);
	} else if (contrast->total.change.significant && accounted / moved < ACCOUNTED_SHARE &&
		   (metric_is_flow(measure->metric) || metric_adds_up(measure->metric))) {
		find_causes(contrast, *measure, moved);
	}
}

static int compare_rows(const void *a_pointer, const void *b_pointer, void *context)
{
	const struct contrast_row *a_row = a_pointer, *b_row = b_pointer;
	const struct change *a = &a_row->change, *b = &b_row->change;
	double a_size = fabs(change_difference(a)), b_size = fabs(change_difference(b));

	if (a->significant != b->significant)
		return a->significant ? -1 : 1;
	if (a_size != b_size)
		return a_size > b_size ? -1 : 1;
	if (a->rates[SIDE_AFTER] != b->rates[SIDE_AFTER])
		return a->rates[SIDE_AFTER] > b->rates[SIDE_AFTER] ? -1 : 1;
	return strcmp(contrast_function(context, a_row), contrast_function(context, b_row));
}

void contrast_finish(struct contrast *contrast, enum per per, const struct answer *before,
		     const struct answer *after)
{
	const struct answer *const answers[] = { before, after };
	size_t kept = 0;

	contrast->per = per;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		contrast->seconds[side] =
			(double)profile_duration_ns(answers[side]->whole) / NS_PER_S;
		add_profile(contrast, side,
			    (struct addition){ answers[side]->whole,
					       answers[side]->query.period.window, .levels = true,
					       .rows = true, .total = true });
	}
	join_twins(contrast);
	struct measure measure = measure_of(contrast, contrast->query.sort, answers);

	judge_total(contrast, &measure);
	if (contrast->has_elapsed && per == PER_RUN)
		contrast->load_explains = change_allow_for_load(
			&contrast->elapsed,
			(double)answer_queued_ns(after) - (double)answer_queued_ns(before));
	judge_rows(contrast, &measure);
	explain_total(contrast, &measure, answers);
	VEC_EACH(row, &contrast->rows)
		if (has_amount(&measure, row))
			contrast->rows.items[kept++] = *row;
	contrast->rows.len = kept;
	if (kept)
		qsort_r(contrast->rows.items, kept, sizeof(*contrast->rows.items), compare_rows,
			contrast);
}

void contrast_deinit(struct contrast *contrast)
{
	twins_deinit(&contrast->twins);
	intern_deinit(&contrast->names);
	intern_deinit(&contrast->keys);
	vec_deinit(&contrast->rows);
	vec_deinit(&contrast->causes);
	intern_deinit(&contrast->window_names);
	vec_deinit(&contrast->windows);
}
