#include "cli/fleet/pieces.h"

#include "cli/fleet/window_sums.h"
#include "common/base/clock.h"

#include <string.h>

#define ALL_THREADS "all threads"

static bool ask_gauges(const struct question *question, struct gauges *out, struct error *err)
{
	return ask_rows(question, MERGE_LATEST, &out->latest, err) &&
	       ask_rows(question, MERGE_AT_PEAK, &out->at_peak, err) &&
	       ask_heaps(question, &out->heaps, err);
}

bool pieces_ask(struct pieces *pieces, struct error *err)
{
	const struct question *question = &pieces->question;
	struct question whole = *question;

	whole.step_s = 0;
	if (!ask_minutes(question, &pieces->minutes, err) ||
	    !ask_rows(question, MERGE_SUM, &pieces->rows, err) ||
	    (question->windows && !ask_windows(question, &pieces->windows, err)) ||
	    !ask_memory(question, &pieces->memory, err))
		return false;
	if (question->measured & COLUMNS_HEAP &&
	    ((question->step_s && !ask_gauges(question, &pieces->gauges[0], err)) ||
	     !ask_gauges(&whole, &pieces->gauges[1], err)))
		return false;
	return !pieces->coded || book_load(&pieces->book, question, err);
}

void pieces_deinit(struct pieces *pieces)
{
	book_deinit(&pieces->book);
	intern_deinit(&pieces->groups);
	reply_deinit(&pieces->minutes);
	reply_deinit(&pieces->memory);
	reply_deinit(&pieces->rows);
	reply_deinit(&pieces->windows);
	for (size_t i = 0; i < ARRAY_LEN(pieces->gauges); i++) {
		reply_deinit(&pieces->gauges[i].latest);
		reply_deinit(&pieces->gauges[i].at_peak);
		reply_deinit(&pieces->gauges[i].heaps);
	}
}

/* Reads the number of the next row if that is of this piece, or of one that came too late for its.
 */
static bool next_row(struct reply *reply, uint64_t piece)
{
	uint64_t next;

	return reply_peek(reply, &next) && next <= piece && reply_number(reply) == next;
}

/* Processes are told apart by pid and start. There is no pid, so the starts differ. */
static uint32_t add_process(struct pieces *pieces, struct profile *into, const char *group,
			    uint64_t birth_s)
{
	int64_t start_ns =
		birth_s ? (int64_t)MIN(birth_s, UINT32_MAX) * NS_PER_S : pieces->start_ns;
	struct process process = {
		.start_ns = start_ns + intern_add(&pieces->groups, group, strlen(group)),
		.command = profile_add_string(into, pieces->name),
	};

	if (!pieces->label) {
		process.host = profile_add_string(into, group);
	} else if (*group) {
		AUTO(mem_release) char *line = xasprintf("%s=%s", pieces->label, group);
		AUTO(buffer_deinit) struct buffer labels = { 0 };

		for (const char *at = line; *at; at++)
			*at == '\n' ? buffer_puts(&labels, "\\n") : buffer_append(&labels, at, 1);
		buffer_puts(&labels, "\n");
		process.labels = profile_add_string(into, labels.data);
	}
	return profile_add_process(into, process);
}

static void read_rows(struct pieces *pieces, struct reply *reply, enum column_merge rule,
		      uint64_t piece, struct profile *into)
{
	uint64_t wanted = ask_columns(&pieces->question, rule);

	while (next_row(reply, piece)) {
		const char *group = reply_text(reply);
		uint64_t birth_s = reply_number(reply), values[STORED_COLUMN_COUNT] = { 0 };
		struct thread thread = { .process = add_process(pieces, into, group, birth_s) };
		uint32_t stack = book_copy(&pieces->book, reply_number(reply), into);
		const char *name = reply_text(reply);

		thread.name =
			profile_add_string(into, pieces->question.threads ? name : ALL_THREADS);
		thread.task = profile_add_string(into, reply_text(reply));
		thread.endpoint = profile_add_string(into, reply_text(reply));
		thread.windows = profile_add_string(into, reply_text(reply));
		for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++)
			if (wanted & COLUMN_BIT(id))
				values[id] = reply_number(reply);
		columns_add(profile_add_row(into, stack, profile_add_thread(into, thread))->values,
			    values);
	}
}

static void read_heaps(struct pieces *pieces, struct reply *reply, uint64_t piece, bool whole,
		       struct profile *into)
{
	while (next_row(reply, piece)) {
		struct heap_state heap = { add_process(pieces, into, reply_text(reply), 0),
					   .peak_stack = NO_CALLER };

		heap.since_ns = reply_time_ns(reply);
		// In a merge, the state of the whole must win over that of any piece.
		heap.time_ns = reply_time_ns(reply) + whole;
		heap.peak_ns = reply_time_ns(reply);
		heap.live_bytes = reply_number(reply);
		heap.python_live_bytes = reply_number(reply);
		heap.peak_bytes = reply_number(reply);
		heap.python_peak_bytes = reply_number(reply);
		heap.interval_bytes = reply_number(reply);
		if (!profile_find_heap(into, heap.process))
			vec_push(&into->heaps, heap);
	}
}

static void read_memory(struct pieces *pieces, int64_t until_ns, struct profile *into)
{
	struct reply *reply = &pieces->memory;
	int64_t settled_ns = clock_wall_ns() - PIECES_LAG_NS;

	for (uint64_t next_ns; reply_peek(reply, &next_ns) && next_ns <= (uint64_t)until_ns;) {
		struct memory_point point = { .time_ns = reply_time_ns(reply) };
		uint64_t slices = reply_number(reply);

		point.rss_bytes = reply_number(reply);
		point.max_rss_bytes = reply_number(reply);
		point.heap_bytes = reply_number(reply);
		point.max_heap_bytes = reply_number(reply);
		point.pss_bytes = reply_number(reply);
		point.max_pss_bytes = reply_number(reply);
		// A minute that some hosts have yet to send would look like memory that was freed.
		if (point.time_ns > settled_ns && slices < pieces->slices_before)
			continue;
		pieces->slices_before = slices;
		point.process = add_process(pieces, into, "", 0);
		vec_push(&into->memory, point);
	}
}

/* Returns the time that the hosts recorded, all added up. */
static uint64_t read_minutes(struct pieces *pieces, uint64_t piece, struct profile *into)
{
	struct reply *reply = &pieces->minutes;
	uint64_t recorded_ns = 0;

	while (next_row(reply, piece)) {
		struct span span = { .start_ns = reply_time_ns(reply) };

		span.end_ns = reply_time_ns(reply);
		profile_add_span(into, span);
		pieces->hosts = reply_number(reply);
		pieces->most_hosts = MAX(pieces->most_hosts, pieces->hosts);
		recorded_ns += reply_number(reply);
		for (size_t id = 0; id < COUNTER_COUNT; id++)
			into->counters[id] += reply_number(reply);
	}
	return recorded_ns;
}

bool pieces_next(struct pieces *pieces, struct profile *into, double *out_hosts, struct error *err)
{
	uint64_t piece = 0;

	reply_peek(&pieces->minutes, &piece);
	uint64_t recorded_ns = read_minutes(pieces, piece, into);
	bool last = !pieces_remain(pieces);
	struct gauges *gauges = &pieces->gauges[last];

	*out_hosts = (double)recorded_ns / (double)MAX(profile_duration_ns(into), 1);
	into->measured = pieces->question.measured;
	into->rate_hz = pieces->rate_hz;
	into->cores = pieces->cores;
	book_turn_page(&pieces->book);
	read_rows(pieces, &pieces->rows, MERGE_SUM, piece, into);
	read_rows(pieces, &gauges->latest, MERGE_LATEST, piece, into);
	read_rows(pieces, &gauges->at_peak, MERGE_AT_PEAK, piece, into);
	while (next_row(&pieces->windows, piece))
		window_sums_read(&pieces->windows, into);
	read_heaps(pieces, &gauges->heaps, piece, last, into);
	read_memory(pieces, last ? INT64_MAX : profile_extent(into).end_ns, into);
	return reply_check(&pieces->minutes, err) && reply_check(&pieces->rows, err) &&
	       reply_check(&pieces->windows, err) && reply_check(&pieces->memory, err) &&
	       reply_check(&gauges->latest, err) && reply_check(&gauges->at_peak, err) &&
	       reply_check(&gauges->heaps, err);
}
