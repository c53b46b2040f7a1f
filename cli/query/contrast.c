#include "cli/query/contrast.h"

#include "cli/query/footprint.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <math.h>
#include <string.h>

/* How often two runs of the same thing may show some row as changed. */
#define FALSE_ALARM_RATE 0.02
#define FEWEST_ERRORS 3.0
/* Page faults are sampled too, and one sample stands for about this much. */
#define TOUCHED_GRAIN_BYTES (256 * 1024)
/* A row below this part of the total is no regression, however much it grew. */
#define MATTERS_ABOVE_SHARE 0.01

/* What one side's amounts are measured with. */
struct scale {
	double seconds, chunks, grain;
	uint32_t cores;
	struct basis basis;
};

/* A ratio is as uncertain as the amount in it. */
static metric_id counted_metric(const struct contrast *contrast)
{
	metric_id sort = contrast->query.sort;

	if (metric_info(sort)->unit != UNIT_RATIO)
		return sort;
	return sort == METRIC_NATIVE_SHARE ? COLUMN_ALLOC
	       : sort == METRIC_LOOP_SHARE ? COLUMN_LOOP_BLOCK
					   : COLUMN_CPU;
}

static void add_totals(struct side_totals *sum, const struct side_totals *part)
{
	columns_add(sum->sums.own, part->sums.own);
	columns_add(sum->sums.total, part->sums.total);
	sum->squares += part->squares;
}

/* Flows come chunk by chunk, and levels once, from the merged profile. */
static void add_sums(const struct contrast *contrast, struct side_totals *sum,
		     const struct sums *sums, double seconds, bool levels)
{
	metric_id metric = counted_metric(contrast);
	struct side_totals part = { .sums = *sums };

	for (size_t id = 0; id < STORED_COLUMN_COUNT; id++)
		if ((columns[id].merge != MERGE_SUM) != levels)
			part.sums.own[id] = part.sums.total[id] = 0;
	if (metric_is_flow(metric) && seconds > 0)
		part.squares = pow(metric_value(metric, &part.sums, 0), 2) / seconds;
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
	return &contrast->rows.items[id];
}

static void add_profile(struct contrast *contrast, enum side side, const struct profile *chunk,
			double seconds, bool levels)
{
	AUTO(profile_deinit) struct profile filtered;
	AUTO(table_deinit) struct table table;
	enum grouping by = contrast->query.by;

	profile_init(&filtered);
	if (!filter_is_empty(&contrast->query.filter)) {
		filter_apply(&contrast->query.filter, chunk, &filtered);
		chunk = &filtered;
	}
	table_init(&table, chunk, by);
	VEC_EACH(row, &table.rows) {
		struct place place = table_place(&table, row);
		const char *name = by == BY_FILE && *place_home(place) ? "" : place.function;
		struct contrast_row like = {
			.file = twins_add(&contrast->twins, place_home(place), side,
					  place.process->pid),
			.function = intern_add(&contrast->names, name, strlen(name)),
			.line = by == BY_FILE ? 0 : place.line,
			.offset = by == BY_LINE ? (int32_t)((int64_t)place.line - place.first_line)
						: 0,
		};

		add_sums(contrast, &find_row(contrast, &like, like.file)->sides[side], &row->sums,
			 seconds, levels);
	}
	add_sums(contrast, &contrast->total.sides[side], &table.sums, seconds, levels);
}

void contrast_add(struct contrast *contrast, enum side side, const struct profile *chunk,
		  double hosts)
{
	double seconds = (double)profile_duration_ns(chunk) / NS_PER_S;

	add_profile(contrast, side, chunk, hosts > 0 ? hosts * seconds : seconds, false);
	contrast->chunks[side]++;
	contrast->host_seconds[side] += hosts * seconds;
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

static struct scale scale_of(const struct contrast *contrast, enum side side,
			     const struct answer *answer)
{
	enum column_unit unit = metric_info(counted_metric(contrast))->unit;
	double taken = (double)answer->whole->counters[COUNTER_TAKEN];
	double cpu_ns = (double)mode_ns(MODE_CPU, answer->whole_sums.own);
	// The rate may have been lowered, and then each sample stands for more.
	double sample_ns = fmax((double)answer_sample_ns(answer), taken > 0 ? cpu_ns / taken : 0);

	struct scale scale = {
		.seconds = (double)profile_duration_ns(answer->whole) / NS_PER_S,
		.chunks = contrast->chunks[side],
		.grain = unit == UNIT_NS      ? sample_ns
			 : unit == UNIT_BYTES ? TOUCHED_GRAIN_BYTES
					      : 1,
		.cores = answer->whole->cores,
		.basis = answer->whole_sums.basis,
	};

	if (metric_is_heap(counted_metric(contrast))) {
		scale.seconds = (double)scale.basis.heap_ns / NS_PER_S;
		if (unit == UNIT_BYTES)
			scale.grain = fmax((double)footprint_of(answer->whole).interval_bytes, 1);
	}
	if (!metric_is_flow(counted_metric(contrast)))
		scale.seconds = 1;
	if (metric_is_flow(counted_metric(contrast)) || metric_adds_up(counted_metric(contrast)))
		scale.seconds *= contrast_hosts(contrast, side, answer);
	return scale;
}

/* A sampled block stands for more blocks the smaller they are, so each row has its own grain. */
static double grain_of(const struct contrast *contrast, const struct contrast_row *row,
		       const struct scale *scale)
{
	metric_id metric = counted_metric(contrast);
	double blocks = 0, samples = 0;

	if (!metric_is_heap(metric) || metric_info(metric)->unit != UNIT_COUNT)
		return scale->grain;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		blocks += (double)row->sides[side].sums.total[COLUMN_ALLOC_COUNT];
		samples += (double)row->sides[side].sums.total[COLUMN_ALLOC_SAMPLES];
	}
	return fmax(blocks / fmax(samples, 1), 1);
}

static double amount_in(const struct contrast *contrast, const struct contrast_row *row,
			enum side side)
{
	double amount = metric_value(counted_metric(contrast), &row->sides[side].sums, 0);

	return isnan(amount) ? 0 : amount;
}

static void judge(const struct contrast *contrast, struct contrast_row *row,
		  const struct scale scales[SIDE_COUNT], double errors)
{
	metric_id metric = contrast->query.sort;
	bool is_ratio = metric != counted_metric(contrast);
	double amounts[SIDE_COUNT], variance = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		struct sums *sums = &row->sides[side].sums;

		sums->basis = scales[side].basis;
		amounts[side] = amount_in(contrast, row, side);
		row->rates[side] = is_ratio
					   ? fmax(metric_value(metric, sums, scales[side].cores), 0)
					   : amounts[side] / scales[side].seconds;
	}
	double pooled = (fabs(amounts[SIDE_BEFORE]) + fabs(amounts[SIDE_AFTER])) /
			(scales[SIDE_BEFORE].seconds + scales[SIDE_AFTER].seconds);
	double difference = row->rates[SIDE_AFTER] - row->rates[SIDE_BEFORE];

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct scale *scale = &scales[side];
		double scatter =
			row->sides[side].squares - amounts[side] * amounts[side] / scale->seconds;

		variance += fmax(pooled * grain_of(contrast, row, scale),
				 scatter / fmax(scale->chunks - 1, 1)) /
			    scale->seconds;
	}
	row->noise = errors * sqrt(variance);
	if (is_ratio && pooled > 0)
		row->noise *= (row->rates[SIDE_BEFORE] + row->rates[SIDE_AFTER]) / 2 / pooled;
	row->change = difference == 0 ? 0 : difference / fabs(row->rates[SIDE_BEFORE]);
	row->significant = fabs(difference) > row->noise;
}

static int compare_rows(const void *a_pointer, const void *b_pointer, void *context)
{
	const struct contrast_row *a = a_pointer, *b = b_pointer;
	double a_size = fabs(a->rates[SIDE_AFTER] - a->rates[SIDE_BEFORE]);
	double b_size = fabs(b->rates[SIDE_AFTER] - b->rates[SIDE_BEFORE]);

	if (a->significant != b->significant)
		return a->significant ? -1 : 1;
	if (a_size != b_size)
		return a_size > b_size ? -1 : 1;
	if (a->rates[SIDE_AFTER] != b->rates[SIDE_AFTER])
		return a->rates[SIDE_AFTER] > b->rates[SIDE_AFTER] ? -1 : 1;
	return strcmp(contrast_function(context, a), contrast_function(context, b));
}

void contrast_finish(struct contrast *contrast, const struct answer *before,
		     const struct answer *after)
{
	struct scale scales[] = { scale_of(contrast, SIDE_BEFORE, before),
				  scale_of(contrast, SIDE_AFTER, after) };
	size_t kept = 0;

	add_profile(contrast, SIDE_BEFORE, before->whole, 0, true);
	add_profile(contrast, SIDE_AFTER, after->whole, 0, true);
	join_twins(contrast);
	VEC_EACH(row, &contrast->rows)
		if (amount_in(contrast, row, SIDE_BEFORE) != 0 ||
		    amount_in(contrast, row, SIDE_AFTER) != 0)
			contrast->rows.items[kept++] = *row;
	contrast->rows.len = kept;
	double errors = fmax(FEWEST_ERRORS, sqrt(2 * log((double)(kept + 1) / FALSE_ALARM_RATE)));

	judge(contrast, &contrast->total, scales, FEWEST_ERRORS);
	VEC_EACH(row, &contrast->rows)
		judge(contrast, row, scales, errors);
	if (kept)
		qsort_r(contrast->rows.items, kept, sizeof(*contrast->rows.items), compare_rows,
			contrast);
}

const struct contrast_row *contrast_regression(const struct contrast *contrast, double limit)
{
	const struct contrast_row *total = &contrast->total;

	// More time without a line may be a change in sampling. If it is new time, the total shows
	// it.
	VEC_EACH(row, &contrast->rows)
		if (row->significant && row->change > limit &&
		    !text_equal(contrast_function(contrast, row), FRAME_UNKNOWN) &&
		    row->rates[SIDE_AFTER] >= MATTERS_ABOVE_SHARE * total->rates[SIDE_AFTER])
			return row;
	return total->significant && total->change > limit ? total : NULL;
}

void contrast_deinit(struct contrast *contrast)
{
	twins_deinit(&contrast->twins);
	intern_deinit(&contrast->names);
	intern_deinit(&contrast->keys);
	vec_deinit(&contrast->rows);
}
