#include "cli/query/per_window.h"

#include "cli/query/openings.h"
#include "common/profile/chunk.h"

#include <math.h>
#include <string.h>

#define LEAST_SPREAD 0.05
/* Among many names, some rare one would otherwise have a slow opening by chance. */
#define FEWEST_JUDGED_APART 10

/* How the mean length varied among the batches, each of which has at least one closing. */
struct scatter {
	double batches, count, total_ns, squares;
};

void per_window_keep(struct per_window *kept, enum side side, const void *chunk, size_t bytes)
{
	struct buffer copy = { 0 };

	buffer_append(&copy, chunk, bytes);
	vec_push(&kept->chunks[side], copy);
}

bool per_window_has_openings(const struct answer *answer)
{
	struct window_sum total = openings_total(answer->whole, answer->query.period.window);

	histogram_deinit(&total.closed);
	return total.closed.count;
}

/* Its row is added if it is new. */
static struct window_change *find_window(struct contrast *contrast, const char *name)
{
	uint32_t id = intern_add(&contrast->window_names, name, strlen(name));

	if (id == contrast->windows.len)
		vec_push(&contrast->windows,
			 (struct window_change){ intern_get(&contrast->window_names, id),
						 .weights = { 1, 1 } });
	return &contrast->windows.items[id];
}

static double weight_of(const struct contrast *contrast, enum side side, const char *name)
{
	const struct window_change *window = name ? contrast_window(contrast, name) : NULL;

	return window ? window->weights[side] : 1;
}

static void choose_weights(struct contrast *contrast)
{
	double shared[SIDE_COUNT] = { 0 };

	VEC_EACH(window, &contrast->windows)
		for (enum side side = 0; side < SIDE_COUNT && window_change_is_shared(window);
		     side++)
			shared[side] += window->openings[side];
	VEC_EACH(window, &contrast->windows) {
		double least = fmin(window->openings[SIDE_BEFORE] / shared[SIDE_BEFORE],
				    window->openings[SIDE_AFTER] / shared[SIDE_AFTER]);

		for (enum side side = 0; side < SIDE_COUNT; side++) {
			if (window_change_is_shared(window))
				window->weights[side] =
					least * shared[side] / window->openings[side];
			contrast->openings[side] += window->weights[side] * window->openings[side];
		}
	}
}

static void weigh(const struct contrast *contrast, enum side side, const char *pattern,
		  const struct profile *from, struct profile *into)
{
	AUTO(mem_release) double *weights = xcalloc(intern_count(&from->threads), sizeof(*weights));

	profile_merge(into, from);
	for (uint32_t id = 0; id < intern_count(&from->threads); id++) {
		AUTO(mem_release) char *name = openings_find_in(from, id, pattern);

		weights[id] = weight_of(contrast, side, name);
	}
	VEC_EACH(row, &into->rows)
		for (size_t id = 0; id < STORED_COLUMN_COUNT && weights[row->thread] < 1; id++)
			if (columns[id].merge == MERGE_SUM)
				row->values[id] =
					(uint64_t)((double)row->values[id] * weights[row->thread] +
						   0.5);
}

void per_window_weigh(const struct contrast *contrast, enum side side, const struct answer *answer,
		      struct profile *into)
{
	weigh(contrast, side, answer->query.period.window, answer->profile, into);
}

static void scatter_add(struct scatter *scatter, double count, double total_ns)
{
	if (count <= 0)
		return;
	scatter->batches++;
	scatter->count += count;
	scatter->total_ns += total_ns;
	scatter->squares += total_ns * total_ns / count;
}

/* Of the mean. Openings that are close in time are alike, which their own spread does not show. */
static double scatter_variance(const struct scatter *scatter)
{
	if (scatter->batches < 2)
		return 0;
	return (scatter->squares - pow(scatter->total_ns, 2) / scatter->count) /
	       (scatter->batches - 1) / scatter->count;
}

/* `scatters` has one for each window, and then one for all. */
static void add_batch(struct contrast *contrast, enum side side, const char *pattern,
		      const struct profile *batch, struct scatter *scatters)
{
	AUTO(profile_deinit) struct profile by_name;
	AUTO(profile_deinit) struct profile weighed;
	double count = 0, total_ns = 0;

	profile_init(&by_name);
	profile_init(&weighed);
	openings_by_name(batch, pattern, &by_name);
	VEC_EACH(sum, &by_name.window_sums) {
		const struct window_change *window =
			contrast_window(contrast, profile_string(&by_name, sum->name));

		if (!window)
			continue;
		scatter_add(&scatters[window - contrast->windows.items], (double)sum->closed.count,
			    (double)sum->closed.total_ns);
		count += window->weights[side] * (double)sum->closed.count;
		total_ns += window->weights[side] * (double)sum->closed.total_ns;
	}
	scatter_add(&scatters[contrast->windows.len], count, total_ns);
	weigh(contrast, side, pattern, batch, &weighed);
	contrast_add_openings(contrast, side, pattern, batch, &weighed, count);
}

static bool has_closing(const struct profile *batch)
{
	VEC_EACH(sum, &batch->window_sums)
		if (sum->closed.total_ns)
			return true;
	return false;
}

/* A window that is longer than a chunk has its samples in several, which then make one batch. */
static bool add_chunks(const struct per_window *kept, struct contrast *contrast, enum side side,
		       const char *pattern, struct scatter *scatters, struct error *err)
{
	AUTO(profile_deinit) struct profile batch;

	profile_init(&batch);
	for (size_t i = 0; i < kept->chunks[side].len; i++) {
		const struct buffer *chunk = &kept->chunks[side].items[i];

		if (!chunk_decode(chunk->data, chunk->len, &batch, err))
			return false;
		if (!has_closing(&batch) && i + 1 < kept->chunks[side].len)
			continue;
		add_batch(contrast, side, pattern, &batch, scatters);
		profile_deinit(&batch);
		profile_init(&batch);
	}
	return true;
}

static void measure_lengths(struct contrast *contrast, enum side side,
			    const struct profile *by_name, const struct scatter *scatters)
{
	struct length all = { 0 };
	double count = 0;

	VEC_EACH(sum, &by_name->window_sums) {
		struct window_change *window =
			find_window(contrast, profile_string(by_name, sum->name));
		double closed = (double)sum->closed.count, weight = window->weights[side];
		double variance = histogram_variance(&sum->closed);

		if (!sum->closed.count)
			continue;
		window->lengths[side] = (struct length){
			(double)sum->closed.total_ns / closed,
			fmax(variance / closed,
			     scatter_variance(&scatters[window - contrast->windows.items])),
			closed,
		};
		count += weight * closed;
		all.mean_ns += weight * (double)sum->closed.total_ns;
		all.variance += weight * weight * closed * variance;
		all.count += closed;
	}
	all.mean_ns /= count;
	all.variance = fmax(all.variance / count / count,
			    scatter_variance(&scatters[contrast->windows.len]));
	contrast->lengths[side] = all;
}

/* Few openings say little of their own spread, so their mean is taken to be this unsure at least.
 */
static double variance_of(struct length length)
{
	return fmax(length.variance, pow(LEAST_SPREAD * length.mean_ns, 2) / length.count);
}

static struct change compare_lengths(const struct length lengths[SIDE_COUNT], size_t tries)
{
	return change_of(lengths[SIDE_BEFORE].mean_ns, lengths[SIDE_AFTER].mean_ns,
			 sqrt(variance_of(lengths[SIDE_BEFORE]) + variance_of(lengths[SIDE_AFTER])),
			 change_errors_needed(tries));
}

/* The time in each window that went to waiting for a CPU or the GIL, which traffic drives up. */
static void find_queueing(const struct contrast *contrast, const struct answer *answer,
			  double *out_ns)
{
	AUTO(table_deinit) struct table table;

	table_init_within(&table, answer->whole, answer->whole, BY_WINDOW,
			  answer->query.period.window);
	VEC_EACH(row, &table.rows) {
		AUTO(mem_release)
		char *name = table_owner(table.profile, row->thread, BY_WINDOW, NULL);
		const struct window_change *window = contrast_window(contrast, name);

		if (window)
			out_ns[window - contrast->windows.items] =
				(double)(metric_queued_ns(&row->sums, answer->whole->measured) +
					 row->sums.own[COLUMN_GIL_WAIT]);
	}
}

static void judge_lengths(struct contrast *contrast, const struct answer *const answers[SIDE_COUNT])
{
	size_t count = contrast->windows.len;
	AUTO(mem_release) double *before = xcalloc(count, sizeof(*before));
	AUTO(mem_release) double *after = xcalloc(count, sizeof(*after));
	double more_queued_ns = 0;

	find_queueing(contrast, answers[SIDE_BEFORE], before);
	find_queueing(contrast, answers[SIDE_AFTER], after);
	for (size_t i = 0; i < count; i++) {
		struct window_change *window = &contrast->windows.items[i];

		more_queued_ns +=
			after[i] * window->weights[SIDE_AFTER] / contrast->openings[SIDE_AFTER] -
			before[i] * window->weights[SIDE_BEFORE] / contrast->openings[SIDE_BEFORE];
		if (fmin(window->lengths[SIDE_BEFORE].count, window->lengths[SIDE_AFTER].count) <
		    FEWEST_JUDGED_APART)
			continue;
		window->elapsed = compare_lengths(window->lengths, count);
		change_allow_for_load(&window->elapsed,
				      after[i] / window->openings[SIDE_AFTER] -
					      before[i] / window->openings[SIDE_BEFORE]);
	}
	contrast->elapsed = compare_lengths(contrast->lengths, 0);
	contrast->more_queued_ns = more_queued_ns;
	contrast->load_explains = change_allow_for_load(&contrast->elapsed, more_queued_ns);
}

bool per_window_fill(const struct per_window *kept, struct contrast *contrast,
		     const struct answer *const answers[SIDE_COUNT], struct error *err)
{
	struct profile by_name[SIDE_COUNT];
	bool ok = true;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		profile_init(&by_name[side]);
		openings_by_name(answers[side]->whole, answers[side]->query.period.window,
				 &by_name[side]);
		VEC_EACH(sum, &by_name[side].window_sums)
			find_window(contrast, profile_string(&by_name[side], sum->name))
				->openings[side] = openings_worth(sum);
	}
	choose_weights(contrast);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		AUTO(mem_release)
		struct scatter *scatters = xcalloc(contrast->windows.len + 1, sizeof(*scatters));

		ok = ok && add_chunks(kept, contrast, side, answers[side]->query.period.window,
				      scatters, err);
		measure_lengths(contrast, side, &by_name[side], scatters);
		profile_deinit(&by_name[side]);
	}
	if (ok && contrast_is_of_all_time(&contrast->query))
		judge_lengths(contrast, answers);
	return ok;
}

void per_window_deinit(struct per_window *kept)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		VEC_EACH(chunk, &kept->chunks[side])
			buffer_deinit(chunk);
		vec_deinit(&kept->chunks[side]);
	}
}
