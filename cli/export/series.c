#include "cli/export/series.h"

#include "cli/query/origin.h"
#include "common/base/clock.h"

#include <string.h>

#define MOST_SLOTS 600
/* A cell takes about four bytes of a page. */
#define MOST_CELLS 1000000
/* What a slot itself takes, and each heap state, memory point and window in it, in cells. */
#define RECORD_CELLS 8
#define MINUTE_S INT64_C(60)
#define HOUR_S (60 * MINUTE_S)

/* The store has sums of a length that divides each of these, from a minute up. */
static const int64_t steps_s[] = {
	1,
	2,
	5,
	10,
	30,
	MINUTE_S,
	2 * MINUTE_S,
	5 * MINUTE_S,
	10 * MINUTE_S,
	30 * MINUTE_S,
	HOUR_S,
	2 * HOUR_S,
	4 * HOUR_S,
	8 * HOUR_S,
	24 * HOUR_S,
	168 * HOUR_S,
	2400 * HOUR_S,
};

struct row_key {
	uint32_t stack, thread;
};

struct reading {
	struct series *series;
	const struct answer *answer;
	struct series_slot open; /* Its chunks lie merged in the book until it is closed. */
	struct intern row_keys;
	struct rss_thinner thinner;
	struct window_times window_times;
	size_t cells, most_cells;
	int64_t reached_ns;
};

static struct span bounds_around(const struct reading *reading, int64_t time_ns)
{
	int64_t step_ns = reading->series->step_ns, start_ns = time_ns - time_ns % step_ns;
	struct span bounds = { start_ns, start_ns + MIN(step_ns, INT64_MAX - start_ns) };

	VEC_EACH(mark, &reading->answer->whole->marks) {
		if (mark->time_ns <= time_ns)
			bounds.start_ns = MAX(bounds.start_ns, mark->time_ns);
		else
			bounds.end_ns = MIN(bounds.end_ns, mark->time_ns);
	}
	return bounds;
}

static uint32_t without_opcode(struct profile *book, uint32_t id)
{
	const struct stack *stack = profile_stack(book, id);
	const struct frame *frame = profile_frame(book, stack->frame);
	struct frame plain = { frame->function, frame->line, NO_OFFSET, 0 };

	return profile_add_stack(book, stack->caller, profile_add_frame(book, plain));
}

static int compare_cells(const void *a_pointer, const void *b_pointer)
{
	const struct series_cell *a = a_pointer, *b = b_pointer;

	if (a->column != b->column)
		return a->column < b->column ? -1 : 1;
	return (a->row > b->row) - (a->row < b->row);
}

/* Rows that differed only by their opcode have become one. */
static void join_cells(struct series_slot *slot)
{
	struct series_cell *cells = slot->cells.items;
	size_t kept = 0;

	if (slot->cells.len)
		qsort(cells, slot->cells.len, sizeof(*cells), compare_cells);
	VEC_EACH(cell, &slot->cells) {
		if (!kept || compare_cells(&cells[kept - 1], cell))
			cells[kept++] = *cell;
		else if (columns[cell->column].merge == MERGE_MAX)
			cells[kept - 1].value = MAX(cells[kept - 1].value, cell->value);
		else
			cells[kept - 1].value += cell->value;
	}
	slot->cells.len = kept;
}

static void take_rows(struct reading *reading)
{
	struct profile *book = &reading->series->book;

	VEC_EACH(row, &book->rows) {
		struct row_key key = { without_opcode(book, row->stack), row->thread };
		uint32_t id = intern_add(&reading->row_keys, &key, sizeof(key));

		for (uint32_t column = 0; column < STORED_COLUMN_COUNT; column++)
			if (row->values[column])
				vec_push(&reading->open.cells,
					 (struct series_cell){ id, column, row->values[column] });
	}
	join_cells(&reading->open);
	book->rows.len = 0;
	intern_deinit(&book->row_keys);
	book->row_keys = (struct intern){ 0 };
}

static size_t size_in_cells(const struct series_slot *slot)
{
	size_t cells = slot->cells.len +
		       RECORD_CELLS * (1 + slot->heaps.len + slot->memory.len + slot->windows.len);

	VEC_EACH(window, &slot->windows)
		cells += window->sum.closed.buckets.len;
	return cells;
}

static void close_slot(struct reading *reading)
{
	struct profile *book = &reading->series->book;
	struct series_slot *slot = &reading->open;

	if (!book->spans.len)
		return;
	take_rows(reading);
	window_times_take(&reading->window_times, reading->answer->recording, book, &slot->windows);
	rss_thin_to_peaks(book);
	reading->thinner = (struct rss_thinner){ 0 };
	VEC_EACH(point, &book->memory)
		vec_push(&slot->memory, *point);
	VEC_EACH(span, &book->spans)
		vec_push(&slot->spans, *span);
	VEC_EACH(heap, &book->heaps)
		vec_push(&slot->heaps, *heap);
	memcpy(slot->counters, book->counters, sizeof(slot->counters));
	memset(book->counters, 0, sizeof(book->counters));
	book->spans.len = book->heaps.len = book->memory.len = book->steps.len = 0;
	reading->cells += size_in_cells(slot);
	vec_push(&reading->series->slots, *slot);
	*slot = (struct series_slot){ 0 };
}

static bool add_chunk(void *context, const struct profile *chunk, double hosts, struct error *err)
{
	struct reading *reading = context;
	struct span extent = profile_extent(chunk);
	struct span bounds =
		bounds_around(reading, extent.start_ns + (extent.end_ns - extent.start_ns) / 2);

	if (!chunk->spans.len)
		return true;
	if (bounds.start_ns != reading->open.bounds.start_ns)
		close_slot(reading);
	if (reading->cells > reading->most_cells)
		return fail(err, ERR_LIMIT, "the slots are too short");
	reading->open.bounds = bounds;
	reading->open.measured |= chunk->measured;
	reading->open.host_ns += hosts * (double)profile_duration_ns(chunk);
	reading->reached_ns = MAX(reading->reached_ns, extent.end_ns);
	profile_merge(&reading->series->book, chunk);
	window_times_add(&reading->window_times, reading->answer->recording, chunk);
	rss_thin(&reading->thinner, &reading->series->book, extent.start_ns);
	return true;
}

static bool finish_book(struct reading *reading, const struct export_job *job, struct error *err)
{
	struct profile *book = &reading->series->book;

	close_slot(reading);
	for (uint32_t id = 0; id < intern_count(&reading->row_keys); id++) {
		const struct row_key *key = intern_get(&reading->row_keys, id);

		profile_add_row(book, key->stack, key->thread);
	}
	if (!job->add_requests(job->context, book, err))
		return false;
	profile_keep_slowest_requests(book);
	origin_stamp(book, job->answer->recording);
	return true;
}

bool series_load(struct series *out, const struct export_job *job, struct error *err)
{
	struct span extent = profile_extent(job->answer->whole);
	double length_s = (double)(extent.end_ns - extent.start_ns) / NS_PER_S;
	double least_s = length_s / (MOST_SLOTS + 2);

	for (size_t at = 0;; at++) {
		bool is_last = at + 1 == ARRAY_LEN(steps_s) || (double)steps_s[at] > length_s;

		if (!is_last && (double)steps_s[at] < least_s)
			continue;
		struct reading reading = { out, job->answer,
					   .most_cells = is_last ? SIZE_MAX : MOST_CELLS };

		*out = (struct series){ .step_ns = steps_s[at] * NS_PER_S };
		profile_init(&out->book);
		bool loaded = job->reread(job->context, out->step_ns, add_chunk, &reading, err);
		bool is_too_large = reading.cells > reading.most_cells;

		loaded = loaded && finish_book(&reading, job, err);
		intern_deinit(&reading.row_keys);
		window_times_deinit(&reading.window_times);
		if (loaded || !is_too_large)
			return loaded;
		// At best the cells halve as the slots double, so the steps between cannot fit.
		least_s = (double)steps_s[at] * length_s * NS_PER_S /
			  (double)MAX(reading.reached_ns - extent.start_ns, 1);
		series_deinit(out);
	}
}

void series_deinit(struct series *series)
{
	VEC_EACH(slot, &series->slots) {
		vec_deinit(&slot->spans);
		vec_deinit(&slot->heaps);
		vec_deinit(&slot->memory);
		series_window_vec_deinit(&slot->windows);
		vec_deinit(&slot->cells);
	}
	vec_deinit(&series->slots);
	profile_deinit(&series->book);
	*series = (struct series){ 0 };
}
