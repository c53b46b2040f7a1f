#include "chunk.pb-c.h"
#include "common/base/text.h"
#include "common/profile/chunk.h"

#include <zstd.h>
#include <zstd_errors.h>

/* Each takes a kilobyte once it is decoded. No thinned profile comes near this. */
#define MOST_DEATHS 65536

/*
 * An encoder writes each table entry once, so interning the entries in order must give each its
 * index as its id. That check, and one on every reference, is the whole of validation.
 */

static bool decode_names(const Wire__Chunk *chunk, struct profile *profile)
{
	for (size_t i = 0; i < chunk->n_strings; i++) {
		ProtobufCBinaryData text = chunk->strings[i];
		const void *data = text.len ? (const void *)text.data : "";

		if (memchr(data, 0, text.len) || intern_add(&profile->strings, data, text.len) != i)
			return false;
	}
	for (size_t i = 0; i < chunk->n_functions; i++) {
		const Wire__Function *in = chunk->functions[i];
		struct function function = { in->name_text, in->file_text, in->first_line,
					     in->library_text };

		if (MAX(MAX(function.name, function.file), function.library) >= chunk->n_strings ||
		    profile_add_function(profile, function) != i)
			return false;
	}
	profile->name = chunk->name_text;
	return profile->name < chunk->n_strings;
}

static bool decode_frames(const Wire__Chunk *chunk, struct profile *profile)
{
	const Wire__Frames *in = chunk->frames;

	if (!in || in->n_line != in->n_function || in->n_offset != in->n_function ||
	    in->n_opcode_text != in->n_function)
		return false;
	for (size_t i = 0; i < in->n_function; i++) {
		struct frame frame = { in->function[i], in->line[i], in->offset[i],
				       in->opcode_text[i] };

		if (frame.function >= chunk->n_functions || frame.opcode >= chunk->n_strings ||
		    profile_add_frame(profile, frame) != i)
			return false;
	}
	return true;
}

static bool decode_stacks(const Wire__Chunk *chunk, struct profile *profile)
{
	const Wire__Stacks *in = chunk->stacks;

	if (!in || in->n_caller_distance != in->n_frame)
		return false;
	AUTO(mem_release) uint32_t *depths = xcalloc(in->n_frame, sizeof(*depths));

	for (uint32_t i = 0; i < in->n_frame; i++) {
		uint32_t distance = in->caller_distance[i];

		if (distance > i || in->frame[i] >= intern_count(&profile->frames))
			return false;
		depths[i] = distance ? depths[i - distance] + 1 : 1;
		if (depths[i] > PROFILE_MAX_DEPTH ||
		    profile_add_stack(profile, distance ? i - distance : NO_CALLER, in->frame[i]) !=
			    i)
			return false;
	}
	return true;
}

static bool decode_threads(const Wire__Chunk *chunk, struct profile *profile)
{
	for (size_t i = 0; i < chunk->n_processes; i++) {
		const Wire__Process *in = chunk->processes[i];
		struct process process = {
			.start_ns = in->start_ns,
			.pid = in->pid,
			.parent_pid = in->parent_pid,
			.uid = in->uid,
			.own_root = in->own_root != 0,
			.command = in->command_text,
			.python = in->python_text,
			.directory = in->directory_text,
			.host = in->host_text,
			.labels = in->labels_text,
		};

		for (size_t up = 0;
		     up < MIN(in->n_ancestor_pids, PROCESS_ANCESTORS) && in->ancestor_pids[up];
		     up++)
			process.ancestor_pids[up] = in->ancestor_pids[up];
		if (MAX(MAX(process.command, process.python), process.directory) >=
			    chunk->n_strings ||
		    MAX(process.host, process.labels) >= chunk->n_strings || process.start_ns < 0 ||
		    profile_add_process(profile, process) != i)
			return false;
	}
	for (size_t i = 0; i < chunk->n_threads; i++) {
		const Wire__Thread *in = chunk->threads[i];
		struct thread thread = { in->process,	   in->tid,	  in->name_text,
					 in->windows_text, in->task_text, in->endpoint_text };

		if (thread.process >= chunk->n_processes ||
		    MAX(MAX(thread.name, thread.windows), MAX(thread.task, thread.endpoint)) >=
			    chunk->n_strings ||
		    profile_add_thread(profile, thread) != i)
			return false;
	}
	return true;
}

static bool decode_rows(const Wire__Chunk *chunk, struct profile *profile)
{
	const Wire__Rows *in = chunk->rows;

	if (!in || in->n_thread != in->n_stack)
		return false;
	for (size_t i = 0; i < in->n_stack; i++) {
		if (in->stack[i] >= intern_count(&profile->stacks) ||
		    in->thread[i] >= chunk->n_threads)
			return false;
		profile_add_row(profile, in->stack[i], in->thread[i]);
	}
	if (profile->rows.len != in->n_stack)
		return false;
	for (size_t i = 0; i < in->n_columns; i++) {
		const Wire__Column *column = in->columns[i];
		enum column_id id;

		if (column->n_values && column->n_values != in->n_stack)
			return false;
		if (!column_find(column->name, &id) || id >= STORED_COLUMN_COUNT)
			continue;
		profile->measured |= COLUMN_BIT(id);
		for (size_t row = 0; row < column->n_values; row++)
			profile->rows.items[row].values[id] = column->values[row];
	}
	return true;
}

static bool decode_timeline(const Wire__Chunk *chunk, struct profile *profile)
{
	for (size_t i = 0; i < chunk->n_spans; i++) {
		const Wire__Span *in = chunk->spans[i];

		if (in->start_ns < (i ? chunk->spans[i - 1]->end_ns : 0) ||
		    in->end_ns < in->start_ns)
			return false;
		profile_add_span(profile, (struct span){ in->start_ns, in->end_ns });
	}
	for (size_t i = 0; i < chunk->n_memory; i++) {
		const Wire__MemoryPoint *in = chunk->memory[i];

		if (in->process >= chunk->n_processes || in->time_ns < 0)
			return false;
		vec_push(&profile->memory,
			 (struct memory_point){ in->time_ns, in->process, in->rss_bytes,
						in->max_rss_bytes, in->heap_bytes,
						in->max_heap_bytes, in->pss_bytes,
						in->max_pss_bytes });
	}
	for (size_t i = 0; i < chunk->n_events; i++) {
		const Wire__Event *in = chunk->events[i];

		if (in->time_ns < 0)
			return false;
		for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
			if (text_equal(in->kind, event_kind_names[kind]))
				vec_push(&profile->events,
					 (struct event){ in->time_ns, kind, in->pid, in->value });
	}
	return true;
}

static bool decode_heaps(const Wire__Chunk *chunk, struct profile *profile)
{
	AUTO(mem_release) bool *seen = xcalloc(chunk->n_processes, sizeof(*seen));

	for (size_t i = 0; i < chunk->n_heaps; i++) {
		const Wire__HeapState *in = chunk->heaps[i];

		if (in->process >= chunk->n_processes || seen[in->process] ||
		    in->peak_stack > intern_count(&profile->stacks) ||
		    MIN(MIN(in->since_ns, in->time_ns), in->peak_ns) < 0)
			return false;
		seen[in->process] = true;
		vec_push(&profile->heaps,
			 (struct heap_state){ in->process, in->peak_stack - 1, in->since_ns,
					      in->time_ns, in->peak_ns, in->live_bytes,
					      in->python_live_bytes, in->peak_bytes,
					      in->python_peak_bytes, in->interval_bytes });
	}
	return true;
}

static bool decode_steps(const Wire__Chunk *chunk, struct profile *profile)
{
	const Wire__Steps *in = chunk->steps;
	int64_t time_ns = 0;

	if (!in)
		return true;
	size_t count = in->n_time_change_ns;

	if (in->n_task != count || in->n_task_name_text != count || in->n_stack != count ||
	    in->n_thread != count || in->n_state != count)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (__builtin_add_overflow(time_ns, in->time_change_ns[i], &time_ns) ||
		    time_ns < 0 || in->task_name_text[i] >= chunk->n_strings ||
		    in->stack[i] > intern_count(&profile->stacks) ||
		    in->thread[i] >= chunk->n_threads || in->state[i] >= STEP_STATE_COUNT ||
		    (in->state[i] == STEP_ENDED) != !in->stack[i])
			return false;
		vec_push(&profile->steps,
			 (struct step){ time_ns, in->task[i], in->task_name_text[i],
					in->stack[i] - 1, in->thread[i], in->state[i] });
	}
	return true;
}

/* Gives the latest request the `count` parts that begin at `first`. */
static bool decode_request_parts(const Wire__RequestParts *in, size_t first, size_t count,
				 struct profile *profile)
{
	if (count > REQUEST_MAX_PARTS || first + count > in->n_stack)
		return false;
	for (size_t i = first; i < first + count; i++) {
		if (in->stack[i] >= intern_count(&profile->stacks))
			return false;
		profile_add_request_part(profile,
					 (struct request_part){ in->stack[i], in->cpu_ns[i],
								in->wait_ns[i], in->await_ns[i] });
	}
	return true;
}

static bool decode_requests(const Wire__Chunk *chunk, struct profile *profile)
{
	const Wire__Requests *in = chunk->requests;
	const Wire__RequestParts *parts = chunk->request_parts;
	struct slow_request request = { 0 };
	size_t first_part = 0;

	if (!in || !parts)
		return !in && !parts;
	size_t count = in->n_start_change_ns;

	if (in->n_duration_ns != count || in->n_unseen_ns != count || in->n_thread != count ||
	    in->n_flags != count || in->n_part_count != count ||
	    parts->n_cpu_ns != parts->n_stack || parts->n_wait_ns != parts->n_stack ||
	    parts->n_await_ns != parts->n_stack)
		return false;
	for (size_t i = 0; i < count; first_part += in->part_count[i++]) {
		int64_t latest_end_ns;

		if (__builtin_add_overflow(request.start_ns, in->start_change_ns[i],
					   &request.start_ns) ||
		    request.start_ns < 0 ||
		    __builtin_add_overflow(request.start_ns, in->duration_ns[i], &request.end_ns) ||
		    __builtin_add_overflow(request.end_ns, in->unseen_ns[i], &latest_end_ns) ||
		    in->thread[i] >= chunk->n_threads)
			return false;
		request.unseen_ns = (int64_t)in->unseen_ns[i];
		request.thread = in->thread[i];
		request.flags = in->flags[i];
		profile_add_request(profile, request);
		if (!decode_request_parts(parts, first_part, in->part_count[i], profile))
			return false;
	}
	return first_part == parts->n_stack;
}

static bool decode_marks(const Wire__Chunk *chunk, struct profile *profile)
{
	for (size_t i = 0; i < chunk->n_marks; i++) {
		const Wire__Mark *in = chunk->marks[i];

		if (in->time_ns < (i ? chunk->marks[i - 1]->time_ns : 0) ||
		    in->name_text >= chunk->n_strings)
			return false;
		profile_add_mark(profile, (struct mark){ in->time_ns, in->name_text });
	}
	for (size_t i = 0; i < chunk->n_windows; i++) {
		const Wire__Window *in = chunk->windows[i];

		if (in->start_ns < (i ? chunk->windows[i - 1]->start_ns : 0) || in->end_ns < 0 ||
		    in->name_text >= chunk->n_strings)
			return false;
		profile_add_window(profile,
				   (struct window){ in->start_ns, in->end_ns, in->name_text });
	}
	return true;
}

static bool decode_histogram(const Wire__WindowSum *in, struct histogram *out)
{
	int64_t index = -1;

	if (in->n_bucket_count != in->n_bucket_step || in->min_ns > in->max_ns ||
	    in->max_ns > INT64_MAX)
		return false;
	*out = (struct histogram){ 0, in->total_ns, in->min_ns, .max_ns = in->max_ns };
	for (size_t i = 0; i < in->n_bucket_step; i++) {
		index += in->bucket_step[i];
		if (!in->bucket_step[i] || index >= HISTOGRAM_BUCKETS ||
		    __builtin_add_overflow(out->count, in->bucket_count[i], &out->count))
			return false;
		vec_push(&out->buckets, (struct bucket){ (uint32_t)index, in->bucket_count[i] });
	}
	return true;
}

static bool decode_window_sums(const Wire__Chunk *chunk, struct profile *profile)
{
	for (size_t i = 0; i < chunk->n_window_sums; i++) {
		const Wire__WindowSum *in = chunk->window_sums[i];
		AUTO(histogram_deinit) struct histogram closed = { 0 };
		struct span extent = { .start_ns = in->start_ns };

		if (in->name_text >= chunk->n_strings || in->process > chunk->n_processes ||
		    MIN(in->start_ns, in->length_ns) < 0 ||
		    __builtin_add_overflow(in->start_ns, in->length_ns, &extent.end_ns) ||
		    !decode_histogram(in, &closed))
			return false;
		profile_add_window_sum(profile,
				       &(struct window_sum){ in->name_text, in->process - 1, extent,
							     in->open_ns, closed });
	}
	return true;
}

static bool decode_death_details(const Wire__Death *in, const struct profile *profile,
				 struct death *death)
{
	if (in->n_threads > DEATH_MAX_THREADS || in->n_lines > DEATH_MAX_LINES || in->growth_ns < 0)
		return false;
	death->has_details = in->has_details;
	death->growth = in->growth < GROWTH_COUNT ? in->growth : GROWTH_UNMEASURED;
	death->growth_ns = in->growth_ns;
	death->unlisted_threads = in->unlisted_threads;
	for (size_t i = 0; i < in->n_threads; i++) {
		const Wire__DeathThread *last = in->threads[i];

		if (last->thread >= intern_count(&profile->threads) ||
		    last->stack > intern_count(&profile->stacks) ||
		    MIN(last->age_ns, last->slept_ns) < 0)
			return false;
		death->threads[death->thread_count++] =
			(struct death_thread){ last->thread, last->stack - 1, last->flags,
					       last->alike,  last->age_ns,    last->slept_ns };
	}
	for (size_t i = 0; i < in->n_lines; i++) {
		if (in->lines[i]->stack >= intern_count(&profile->stacks))
			return false;
		death->lines[death->line_count++] =
			(struct death_line){ in->lines[i]->stack, in->lines[i]->bytes };
	}
	return true;
}

static bool decode_deaths(const Wire__Chunk *chunk, struct profile *profile)
{
	if (chunk->n_deaths > MOST_DEATHS)
		return false;
	for (size_t i = 0; i < chunk->n_deaths; i++) {
		const Wire__Death *in = chunk->deaths[i];
		// A later version may know more causes and senders.
		struct death death = {
			.time_ns = in->time_ns,
			.process = in->process,
			.cause = in->cause < DEATH_CAUSE_COUNT ? in->cause : DEATH_UNKNOWN,
			.status = in->status,
			.signal = (int32_t)in->signal,
			.sender = in->sender < SENDER_COUNT ? in->sender : SENDER_UNKNOWN,
			.sender_pid = (int32_t)in->sender_pid,
			.sender_uid = in->sender_uid,
			.sender_name = in->sender_name_text,
			.is_near_oom = in->is_near_oom,
			.limit_bytes = in->limit_bytes,
			.used_bytes = in->used_bytes,
			.rss_bytes = in->rss_bytes,
			.left_out = in->left_out,
		};

		if (death.time_ns < 0 || death.process >= chunk->n_processes ||
		    death.sender_name >= chunk->n_strings ||
		    !decode_death_details(in, profile, &death))
			return false;
		vec_push(&profile->deaths, death);
	}
	return true;
}

static void decode_counters(const Wire__Chunk *chunk, struct profile *profile)
{
	for (size_t i = 0; i < chunk->n_counters; i++)
		for (size_t id = 0; id < COUNTER_COUNT; id++)
			if (text_equal(chunk->counters[i]->name, counters[id].name))
				profile->counters[id] = chunk->counters[i]->value;
	profile->rate_hz = chunk->rate_hz;
	profile->cores = chunk->cores;
}

static void message_release(Wire__Chunk **chunk)
{
	if (*chunk)
		wire__chunk__free_unpacked(*chunk, NULL);
}

/* The frame's checksum covers all that it unpacks to. */
static bool decompress(const void *data, size_t bytes, struct buffer *out, struct error *err)
{
	unsigned long long claimed = ZSTD_getFrameContentSize(data, bytes);

	// The library's codes for "not a frame" and "size unknown" are also past the limit.
	if (!claimed || claimed > CHUNK_MAX_BYTES)
		return fail(err, ERR_INVALID, "damaged chunk: it has no valid header");
	size_t got = ZSTD_decompress(buffer_extend(out, claimed), claimed, data, bytes);

	if (ZSTD_getErrorCode(got) == ZSTD_error_memory_allocation)
		alloc_exhausted();
	if (ZSTD_isError(got))
		return fail(err, ERR_INVALID, "damaged chunk: %s", ZSTD_getErrorName(got));
	buffer_truncate(out, got);
	return true;
}

bool chunk_is_intact(const void *data, size_t bytes)
{
	AUTO(buffer_deinit) struct buffer packed = { 0 };

	return decompress(data, bytes, &packed, NULL);
}

static void *allocate(void *context, size_t bytes)
{
	(void)context;
	return xmalloc(bytes);
}

static void release(void *context, void *memory)
{
	(void)context;
	free(memory);
}

static bool unpack(const void *data, size_t bytes, Wire__Chunk **out, struct error *err)
{
	// With its own allocator, the library would report a lack of memory as damage.
	ProtobufCAllocator allocator = { .alloc = allocate, .free = release };
	AUTO(buffer_deinit) struct buffer packed = { 0 };

	if (!decompress(data, bytes, &packed, err))
		return false;
	*out = wire__chunk__unpack(&allocator, packed.len, (const uint8_t *)packed.data);
	return *out || fail(err, ERR_INVALID, "damaged chunk: it does not hold a profile");
}

static bool is_blank(const struct profile *profile)
{
	static const uint64_t zeroes[COUNTER_COUNT];

	// Every frame needs a function, and every row and memory point a process.
	return intern_count(&profile->strings) == 1 && !intern_count(&profile->functions) &&
	       !intern_count(&profile->processes) && !profile->spans.len && !profile->events.len &&
	       !profile->marks.len && !profile->windows.len && !profile->window_sums.len &&
	       !profile->measured && !profile->rate_hz && !profile->cores &&
	       memcmp(profile->counters, zeroes, sizeof(zeroes)) == 0;
}

bool chunk_decode(const void *data, size_t bytes, struct profile *into, struct error *err)
{
	AUTO(message_release) Wire__Chunk *chunk = NULL;
	AUTO(profile_deinit) struct profile profile;

	profile_init(&profile);
	if (!unpack(data, bytes, &chunk, err))
		return false;
	if (chunk->version > CHUNK_VERSION)
		return fail(err, ERR_UNSUPPORTED,
			    "a newer profd wrote this (chunk version %u; this one reads up to %d)",
			    chunk->version, CHUNK_VERSION);
	if (!chunk->version || !decode_names(chunk, &profile) || !decode_frames(chunk, &profile) ||
	    !decode_stacks(chunk, &profile) || !decode_threads(chunk, &profile) ||
	    !decode_rows(chunk, &profile) || !decode_timeline(chunk, &profile) ||
	    !decode_heaps(chunk, &profile) || !decode_steps(chunk, &profile) ||
	    !decode_requests(chunk, &profile) || !decode_marks(chunk, &profile) ||
	    !decode_deaths(chunk, &profile) || !decode_window_sums(chunk, &profile))
		return fail(err, ERR_INVALID, "damaged chunk: its tables do not fit together");
	decode_counters(chunk, &profile);
	if (!is_blank(into)) {
		profile_merge(into, &profile);
		return true;
	}
	// A merge would intern everything a second time.
	struct profile blank = *into;

	*into = profile;
	profile = blank;
	return true;
}
