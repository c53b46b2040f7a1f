#include "chunk.pb-c.h"
#include "common/profile/chunk.h"

#include <assert.h>
#include <string.h>
#include <zstd.h>

#define COMPRESSION_LEVEL 1

/* The message under construction, and every allocation that it points into. */
struct encoder {
	const struct profile *profile;
	Wire__Chunk chunk;
	Wire__Frames frames;
	Wire__Stacks stacks;
	Wire__Rows rows;
	Wire__Steps steps;
	Wire__Requests requests;
	Wire__RequestParts request_parts;
	VEC(void *) owned;
};

static void *array(struct encoder *enc, size_t count, size_t item_bytes)
{
	return vec_push(&enc->owned, xcalloc(count, item_bytes));
}

/* An array of pointers to fresh messages, as protobuf-c wants for a repeated field. */
static void *messages(struct encoder *enc, size_t count, const ProtobufCMessageDescriptor *type)
{
	void **pointers = array(enc, count, sizeof(void *));
	char *bodies = array(enc, count, type->sizeof_message);

	for (size_t i = 0; i < count; i++) {
		pointers[i] = bodies + i * type->sizeof_message;
		protobuf_c_message_init(type, pointers[i]);
	}
	return pointers;
}

static void encode_names(struct encoder *enc)
{
	const struct profile *profile = enc->profile;
	Wire__Chunk *chunk = &enc->chunk;

	chunk->n_strings = intern_count(&profile->strings);
	chunk->strings = array(enc, chunk->n_strings, sizeof(*chunk->strings));
	for (uint32_t i = 0; i < chunk->n_strings; i++) {
		const char *text = profile_string(profile, i);

		chunk->strings[i] = (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
	}
	chunk->n_functions = intern_count(&profile->functions);
	chunk->functions = messages(enc, chunk->n_functions, &wire__function__descriptor);
	for (uint32_t i = 0; i < chunk->n_functions; i++) {
		const struct function *function = profile_function(profile, i);

		chunk->functions[i]->name_text = function->name;
		chunk->functions[i]->file_text = function->file;
		chunk->functions[i]->first_line = function->first_line;
		chunk->functions[i]->library_text = function->library;
	}
}

static void encode_stacks(struct encoder *enc)
{
	Wire__Frames *frames = enc->chunk.frames = &enc->frames;
	Wire__Stacks *stacks = enc->chunk.stacks = &enc->stacks;
	uint32_t count = intern_count(&enc->profile->frames);

	frames->n_function = frames->n_line = frames->n_offset = frames->n_opcode_text = count;
	frames->function = array(enc, count, sizeof(uint32_t));
	frames->line = array(enc, count, sizeof(int32_t));
	frames->offset = array(enc, count, sizeof(int32_t));
	frames->opcode_text = array(enc, count, sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++) {
		const struct frame *frame = profile_frame(enc->profile, i);

		frames->function[i] = frame->function;
		frames->line[i] = frame->line;
		frames->offset[i] = frame->offset;
		frames->opcode_text[i] = frame->opcode;
	}

	count = intern_count(&enc->profile->stacks);
	stacks->n_caller_distance = stacks->n_frame = count;
	stacks->caller_distance = array(enc, count, sizeof(uint32_t));
	stacks->frame = array(enc, count, sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++) {
		const struct stack *stack = profile_stack(enc->profile, i);

		stacks->caller_distance[i] = stack->caller == NO_CALLER ? 0 : i - stack->caller;
		stacks->frame[i] = stack->frame;
	}
}

static void encode_threads(struct encoder *enc)
{
	Wire__Chunk *chunk = &enc->chunk;

	chunk->n_processes = intern_count(&enc->profile->processes);
	chunk->processes = messages(enc, chunk->n_processes, &wire__process__descriptor);
	for (uint32_t i = 0; i < chunk->n_processes; i++) {
		const struct process *process = profile_process(enc->profile, i);
		Wire__Process *out = chunk->processes[i];

		out->pid = process->pid;
		out->parent_pid = process->parent_pid;
		out->ancestor_pids = (int32_t *)process->ancestor_pids;
		while (out->n_ancestor_pids < PROCESS_ANCESTORS &&
		       process->ancestor_pids[out->n_ancestor_pids])
			out->n_ancestor_pids++;
		out->uid = process->uid;
		out->own_root = process->own_root != 0;
		out->start_ns = process->start_ns;
		out->command_text = process->command;
		out->python_text = process->python;
		out->directory_text = process->directory;
		out->host_text = process->host;
		out->labels_text = process->labels;
	}
	chunk->n_threads = intern_count(&enc->profile->threads);
	chunk->threads = messages(enc, chunk->n_threads, &wire__thread__descriptor);
	for (uint32_t i = 0; i < chunk->n_threads; i++) {
		const struct thread *thread = profile_thread(enc->profile, i);

		chunk->threads[i]->process = thread->process;
		chunk->threads[i]->tid = thread->tid;
		chunk->threads[i]->name_text = thread->name;
		chunk->threads[i]->windows_text = thread->windows;
		chunk->threads[i]->task_text = thread->task;
		chunk->threads[i]->endpoint_text = thread->endpoint;
	}
}

static void encode_rows(struct encoder *enc)
{
	const struct profile *profile = enc->profile;
	Wire__Rows *rows = enc->chunk.rows = &enc->rows;
	size_t count = profile->rows.len;

	rows->n_stack = rows->n_thread = count;
	rows->stack = array(enc, count, sizeof(uint32_t));
	rows->thread = array(enc, count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		rows->stack[i] = profile->rows.items[i].stack;
		rows->thread[i] = profile->rows.items[i].thread;
	}
	rows->columns = messages(enc, STORED_COLUMN_COUNT, &wire__column__descriptor);
	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++) {
		if (!(profile->measured & COLUMN_BIT(id)))
			continue;
		Wire__Column *column = rows->columns[rows->n_columns++];

		column->name = (char *)columns[id].name;
		column->values = array(enc, count, sizeof(uint64_t));
		for (size_t i = 0; i < count; i++) {
			column->values[i] = profile->rows.items[i].values[id];
			if (column->values[i])
				column->n_values = count;
		}
	}
}

static void encode_timeline(struct encoder *enc)
{
	const struct profile *profile = enc->profile;
	Wire__Chunk *chunk = &enc->chunk;

	chunk->spans = messages(enc, profile->spans.len, &wire__span__descriptor);
	VEC_EACH(span, &profile->spans) {
		Wire__Span *out = chunk->spans[chunk->n_spans++];

		out->start_ns = span->start_ns;
		out->end_ns = span->end_ns;
	}
	chunk->memory = messages(enc, profile->memory.len, &wire__memory_point__descriptor);
	VEC_EACH(point, &profile->memory) {
		Wire__MemoryPoint *out = chunk->memory[chunk->n_memory++];

		out->time_ns = point->time_ns;
		out->process = point->process;
		out->rss_bytes = point->rss_bytes;
		out->max_rss_bytes = point->max_rss_bytes;
		out->heap_bytes = point->heap_bytes;
		out->max_heap_bytes = point->max_heap_bytes;
		out->pss_bytes = point->pss_bytes;
		out->max_pss_bytes = point->max_pss_bytes;
	}
	chunk->events = messages(enc, profile->events.len, &wire__event__descriptor);
	VEC_EACH(event, &profile->events) {
		Wire__Event *out = chunk->events[chunk->n_events++];

		out->time_ns = event->time_ns;
		out->kind = (char *)event_kind_names[event->kind];
		out->pid = event->pid;
		out->value = event->value;
	}
}

static void encode_heaps(struct encoder *enc)
{
	Wire__Chunk *chunk = &enc->chunk;

	chunk->heaps = messages(enc, enc->profile->heaps.len, &wire__heap_state__descriptor);
	VEC_EACH(heap, &enc->profile->heaps) {
		Wire__HeapState *out = chunk->heaps[chunk->n_heaps++];

		out->process = heap->process;
		out->peak_stack = heap->peak_stack + 1;
		out->since_ns = heap->since_ns;
		out->time_ns = heap->time_ns;
		out->peak_ns = heap->peak_ns;
		out->live_bytes = heap->live_bytes;
		out->python_live_bytes = heap->python_live_bytes;
		out->peak_bytes = heap->peak_bytes;
		out->python_peak_bytes = heap->python_peak_bytes;
		out->interval_bytes = heap->interval_bytes;
	}
}

static void encode_steps(struct encoder *enc)
{
	const struct step *steps = enc->profile->steps.items;
	size_t count = enc->profile->steps.len;
	Wire__Steps *out = &enc->steps;

	if (!count)
		return;
	enc->chunk.steps = out;
	out->n_time_change_ns = out->n_task = out->n_task_name_text = count;
	out->n_stack = out->n_thread = out->n_state = count;
	out->time_change_ns = array(enc, count, sizeof(int64_t));
	out->task = array(enc, count, sizeof(uint64_t));
	out->task_name_text = array(enc, count, sizeof(uint32_t));
	out->stack = array(enc, count, sizeof(uint32_t));
	out->thread = array(enc, count, sizeof(uint32_t));
	out->state = array(enc, count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		out->time_change_ns[i] = steps[i].time_ns - (i ? steps[i - 1].time_ns : 0);
		out->task[i] = steps[i].task;
		out->task_name_text[i] = steps[i].task_name;
		out->stack[i] = steps[i].stack + 1;
		out->thread[i] = steps[i].thread;
		out->state[i] = steps[i].state;
	}
}

static void encode_request_parts(struct encoder *enc)
{
	const struct profile *profile = enc->profile;
	Wire__RequestParts *out = enc->chunk.request_parts = &enc->request_parts;

	out->stack = array(enc, profile->request_parts.len, sizeof(uint32_t));
	out->cpu_ns = array(enc, profile->request_parts.len, sizeof(uint64_t));
	out->wait_ns = array(enc, profile->request_parts.len, sizeof(uint64_t));
	out->await_ns = array(enc, profile->request_parts.len, sizeof(uint64_t));
	VEC_EACH(request, &profile->requests) {
		REQUEST_EACH_PART(part, profile, request) {
			out->stack[out->n_stack++] = part->stack;
			out->cpu_ns[out->n_cpu_ns++] = part->cpu_ns;
			out->wait_ns[out->n_wait_ns++] = part->wait_ns;
			out->await_ns[out->n_await_ns++] = part->await_ns;
		}
	}
}

static void encode_requests(struct encoder *enc)
{
	const struct slow_request *requests = enc->profile->requests.items;
	size_t count = enc->profile->requests.len;
	Wire__Requests *out = &enc->requests;

	if (!count)
		return;
	enc->chunk.requests = out;
	out->n_start_change_ns = out->n_duration_ns = out->n_unseen_ns = count;
	out->n_thread = out->n_flags = out->n_part_count = count;
	out->start_change_ns = array(enc, count, sizeof(int64_t));
	out->duration_ns = array(enc, count, sizeof(uint64_t));
	out->unseen_ns = array(enc, count, sizeof(uint64_t));
	out->thread = array(enc, count, sizeof(uint32_t));
	out->flags = array(enc, count, sizeof(uint32_t));
	out->part_count = array(enc, count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		out->start_change_ns[i] = requests[i].start_ns - (i ? requests[i - 1].start_ns : 0);
		out->duration_ns[i] = (uint64_t)request_duration_ns(&requests[i]);
		out->unseen_ns[i] = (uint64_t)requests[i].unseen_ns;
		out->thread[i] = requests[i].thread;
		out->flags[i] = requests[i].flags;
		out->part_count[i] = requests[i].part_count;
	}
	encode_request_parts(enc);
}

static void encode_marks(struct encoder *enc)
{
	const struct profile *profile = enc->profile;
	Wire__Chunk *chunk = &enc->chunk;

	chunk->marks = messages(enc, profile->marks.len, &wire__mark__descriptor);
	VEC_EACH(mark, &profile->marks) {
		Wire__Mark *out = chunk->marks[chunk->n_marks++];

		out->name_text = mark->name;
		out->time_ns = mark->time_ns;
	}
	chunk->windows = messages(enc, profile->windows.len, &wire__window__descriptor);
	VEC_EACH(window, &profile->windows) {
		Wire__Window *out = chunk->windows[chunk->n_windows++];

		out->name_text = window->name;
		out->start_ns = window->start_ns;
		out->end_ns = window->end_ns;
	}
}

static void encode_window_sums(struct encoder *enc)
{
	Wire__Chunk *chunk = &enc->chunk;

	chunk->window_sums =
		messages(enc, enc->profile->window_sums.len, &wire__window_sum__descriptor);
	VEC_EACH(sum, &enc->profile->window_sums) {
		Wire__WindowSum *out = chunk->window_sums[chunk->n_window_sums++];
		const struct bucket *buckets = sum->closed.buckets.items;
		size_t count = sum->closed.buckets.len;

		out->name_text = sum->name;
		out->process = sum->process + 1;
		out->start_ns = sum->extent.start_ns;
		out->length_ns = sum->extent.end_ns - sum->extent.start_ns;
		out->open_ns = sum->open_ns;
		out->total_ns = sum->closed.total_ns;
		out->min_ns = sum->closed.min_ns;
		out->max_ns = sum->closed.max_ns;
		out->n_bucket_step = out->n_bucket_count = count;
		out->bucket_step = array(enc, count, sizeof(uint32_t));
		out->bucket_count = array(enc, count, sizeof(uint64_t));
		for (size_t i = 0; i < count; i++) {
			out->bucket_step[i] =
				buckets[i].index - (i ? buckets[i - 1].index : UINT32_MAX);
			out->bucket_count[i] = buckets[i].count;
		}
	}
}

static void encode_death_details(struct encoder *enc, const struct death *death, Wire__Death *out)
{
	out->has_details = death->has_details;
	out->growth = death->growth;
	out->growth_ns = death->growth_ns;
	out->unlisted_threads = death->unlisted_threads;
	out->n_threads = death->thread_count;
	out->threads = messages(enc, out->n_threads, &wire__death_thread__descriptor);
	for (size_t i = 0; i < out->n_threads; i++) {
		out->threads[i]->thread = death->threads[i].thread;
		out->threads[i]->stack = death->threads[i].stack + 1;
		out->threads[i]->flags = death->threads[i].flags;
		out->threads[i]->alike = death->threads[i].alike;
		out->threads[i]->age_ns = death->threads[i].age_ns;
		out->threads[i]->slept_ns = death->threads[i].slept_ns;
	}
	out->n_lines = death->line_count;
	out->lines = messages(enc, out->n_lines, &wire__death_line__descriptor);
	for (size_t i = 0; i < out->n_lines; i++) {
		out->lines[i]->stack = death->lines[i].stack;
		out->lines[i]->bytes = death->lines[i].bytes;
	}
}

static void encode_deaths(struct encoder *enc)
{
	Wire__Chunk *chunk = &enc->chunk;

	chunk->deaths = messages(enc, enc->profile->deaths.len, &wire__death__descriptor);
	VEC_EACH(death, &enc->profile->deaths) {
		Wire__Death *out = chunk->deaths[chunk->n_deaths++];

		out->time_ns = death->time_ns;
		out->process = death->process;
		out->cause = death->cause;
		out->status = death->status;
		out->signal = (uint32_t)death->signal;
		out->sender = death->sender;
		out->sender_pid = (uint32_t)death->sender_pid;
		out->sender_uid = death->sender_uid;
		out->sender_name_text = death->sender_name;
		out->is_near_oom = death->is_near_oom;
		out->limit_bytes = death->limit_bytes;
		out->used_bytes = death->used_bytes;
		out->rss_bytes = death->rss_bytes;
		out->left_out = death->left_out;
		encode_death_details(enc, death, out);
	}
}

static void encode_counters(struct encoder *enc)
{
	Wire__Chunk *chunk = &enc->chunk;

	chunk->counters = messages(enc, COUNTER_COUNT, &wire__counter__descriptor);
	for (size_t id = 0; id < COUNTER_COUNT; id++) {
		if (!enc->profile->counters[id])
			continue;
		Wire__Counter *out = chunk->counters[chunk->n_counters++];

		out->name = (char *)counters[id].name;
		out->value = enc->profile->counters[id];
	}
}

static void compress(const void *packed, size_t bytes, struct buffer *out)
{
	size_t start = out->len, bound = ZSTD_compressBound(bytes);
	ZSTD_CCtx *context = ZSTD_createCCtx();

	if (!context)
		alloc_exhausted();
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size_t used = ZSTD_compress2(context, buffer_extend(out, bound), bound, packed, bytes);

	// With room for the bound, only the library's own allocations can fail.
	if (ZSTD_isError(used))
		alloc_exhausted();
	buffer_truncate(out, start + used);
	ZSTD_freeCCtx(context);
}

void chunk_encode(const struct profile *profile, struct buffer *out)
{
	struct encoder enc = {
		.profile = profile,
		.chunk = WIRE__CHUNK__INIT,
		.frames = WIRE__FRAMES__INIT,
		.stacks = WIRE__STACKS__INIT,
		.rows = WIRE__ROWS__INIT,
		.steps = WIRE__STEPS__INIT,
		.requests = WIRE__REQUESTS__INIT,
		.request_parts = WIRE__REQUEST_PARTS__INIT,
	};

	enc.chunk.version = CHUNK_VERSION;
	enc.chunk.name_text = profile->name;
	enc.chunk.rate_hz = profile->rate_hz;
	enc.chunk.cores = profile->cores;
	encode_names(&enc);
	encode_stacks(&enc);
	encode_threads(&enc);
	encode_rows(&enc);
	encode_timeline(&enc);
	encode_heaps(&enc);
	encode_steps(&enc);
	encode_requests(&enc);
	encode_marks(&enc);
	encode_window_sums(&enc);
	encode_deaths(&enc);
	encode_counters(&enc);

	uint8_t *packed = array(&enc, wire__chunk__get_packed_size(&enc.chunk), 1);

	compress(packed, wire__chunk__pack(&enc.chunk, packed), out);
	VEC_EACH(allocation, &enc.owned)
		free(*allocation);
	vec_deinit(&enc.owned);
}
