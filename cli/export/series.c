#include "cli/export/series.h"

#include "common/base/clock.h"

#include <math.h>
#include <string.h>

/* A line is followed if it has this much of the CPU time or of some kind of memory. */
#define LEAST_SHARE 0.002

static char *key_of(const char *file, int32_t line)
{
	return xasprintf("%d:%s", line, file);
}

static bool is_heavy(const struct table *lines, const struct table_row *row, metric_id metric)
{
	return table_value(lines, row, metric) >
	       LEAST_SHARE * metric_value(metric, &lines->sums, 1);
}

void series_init(struct series *series, const struct answer *answer, const struct table *lines)
{
	struct span extent = profile_extent(answer->whole);
	int64_t seconds = (extent.end_ns - extent.start_ns) / NS_PER_S;

	*series = (struct series){ .answer = answer,
				   .extent = extent,
				   .slots = (size_t)CLAMP(seconds, 1, SERIES_MAX_SLOTS) };
	VEC_EACH(row, &lines->rows) {
		if (!is_heavy(lines, row, COLUMN_CPU) && !is_heavy(lines, row, COLUMN_TOUCHED) &&
		    !is_heavy(lines, row, COLUMN_LIVE) && !is_heavy(lines, row, COLUMN_AT_PEAK))
			continue;
		struct place place = table_place(lines, row);
		AUTO(mem_release) char *key = key_of(place.file, place.line);

		intern_add(&series->keys, key, strlen(key));
	}
	series->lines = xcalloc(intern_count(&series->keys), sizeof(*series->lines));
}

void series_deinit(struct series *series)
{
	intern_deinit(&series->keys);
	free(series->lines);
}

struct series_line *series_find(const struct series *series, const char *file, int32_t line)
{
	AUTO(mem_release) char *key = key_of(file, line);
	uint32_t id;

	return intern_find(&series->keys, key, strlen(key), &id) ? &series->lines[id] : NULL;
}

/* The part of the chunk's recorded time that lies in each slot. */
static void find_shares(const struct series *series, const struct profile *chunk, double *shares)
{
	int64_t origin_ns = series->extent.start_ns;
	double slot_ns = (double)(series->extent.end_ns - origin_ns) / (double)series->slots;
	double whole_ns = fmax((double)profile_duration_ns(chunk), 1);

	VEC_EACH(span, &chunk->spans) {
		for (size_t i = 0; i < series->slots; i++) {
			double from =
				fmax((double)(span->start_ns - origin_ns), slot_ns * (double)i);
			double to =
				fmin((double)(span->end_ns - origin_ns), slot_ns * (double)(i + 1));

			shares[i] += fmax(to - from, 0) / whole_ns;
		}
	}
}

static void spread(double *slots, const double *shares, double amount)
{
	for (size_t i = 0; amount > 0 && i < SERIES_MAX_SLOTS; i++)
		slots[i] += shares[i] * amount;
}

/* As in a table by source line, a native frame's numbers are also those of its Python caller. */
static void add_row(struct series *series, const struct profile *chunk, const struct row *row,
		    const double *shares)
{
	double seconds = (double)profile_duration_ns(chunk) / NS_PER_S;

	for (uint32_t id = row->stack; id != NO_CALLER; id = profile_stack(chunk, id)->caller) {
		const struct frame *frame = profile_frame(chunk, profile_stack(chunk, id)->frame);
		const struct function *function = profile_function(chunk, frame->function);
		bool native = function_is_below_python(chunk, function);

		if (native && id != row->stack)
			continue;
		struct series_line *line =
			series_find(series, profile_string(chunk, function->file), frame->line);

		if (line && function->file) {
			spread(line->cpu_ns, shares, (double)row_cpu_ns(row));
			spread(line->touched_bytes, shares, (double)row->values[COLUMN_TOUCHED]);
			spread(line->live_byte_s, shares,
			       (double)row->values[COLUMN_LIVE] * seconds);
		}
		if (!native)
			break;
	}
}

void series_add(struct series *series, const struct profile *chunk)
{
	const struct filter *filter = &series->answer->query.filter;
	double shares[SERIES_MAX_SLOTS] = { 0 };
	AUTO(profile_deinit) struct profile filtered;

	find_shares(series, chunk, shares);
	profile_init(&filtered);
	if (!filter_is_empty(filter)) {
		filter_apply(filter, chunk, &filtered);
		chunk = &filtered;
	}
	struct sums sums = table_sums_of(chunk);

	for (size_t column = 0; column < STORED_COLUMN_COUNT; column++)
		if (metric_is_flow((metric_id)column))
			spread(series->all[column], shares, (double)sums.own[column]);
	// A large heap is not written into every chunk.
	if (chunk->heaps.len)
		series->live_bytes = sums.own[COLUMN_LIVE];
	spread(series->all[COLUMN_LIVE], shares,
	       (double)series->live_bytes * (double)profile_duration_ns(chunk) / NS_PER_S);
	VEC_EACH(row, &chunk->rows)
		add_row(series, chunk, row, shares);
}
