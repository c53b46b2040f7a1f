#include "daemon/reader/model/tally.h"

#include "common/base/io.h"
#include "common/profile/chunk.h"

#include <string.h>

#define CHUNK_MAX_TEXT_BYTES ((size_t)4 << 20)
/* The catalogue is renewed when it has grown by this much, and by as much as was kept in it. */
#define CATALOGUE_GROWTH_STACKS 8192
#define CATALOGUE_GROWTH_TEXT_BYTES ((size_t)64 << 10)
/* Not often, though: what is known of tasks and of a GPU's last second goes with it. */
#define CATALOGUE_SHORTEST_LIFE_CHUNKS 120
/* At a quarter of these it is renewed in any case, and past them nothing is added. */
#define CATALOGUE_MAX_STACKS 400000
#define CATALOGUE_MAX_TEXT_BYTES ((size_t)16 << 20)

_Static_assert(LOST_REASON_COUNT <= CHUNK_HEADER_REASONS, "the header must hold every reason");
_Static_assert(CAPTURE_MAX_FRAMES < PROFILE_MAX_DEPTH, "a stack needs room for the mark of a cut");

void tally_init(struct tally *tally)
{
	*tally = (struct tally){ .catalogue_epoch = 1, .chunk_number = 1 };
	profile_init(&tally->catalogue);
	profile_init(&tally->chunk);
}

static void copier_deinit(struct stack_copier *copier)
{
	vec_deinit(&copier->stacks);
	vec_deinit(&copier->frames);
	copier->text_bytes = 0;
}

static uint32_t add_text(struct stack_copier *copier, struct profile *to, const char *text)
{
	uint32_t known = intern_count(&to->strings), copy = profile_add_string(to, text);

	copier->text_bytes += copy == known ? strlen(text) : 0;
	return copy;
}

static uint32_t copy_frame(struct stack_copier *copier, struct profile *to,
			   const struct profile *from, uint32_t id)
{
	while (copier->frames.len <= id)
		vec_push(&copier->frames, 0);
	if (!copier->frames.items[id]) {
		struct frame frame = *profile_frame(from, id);
		struct function function = *profile_function(from, frame.function);

		function.name = add_text(copier, to, profile_string(from, function.name));
		function.file = add_text(copier, to, profile_string(from, function.file));
		function.library = add_text(copier, to, profile_string(from, function.library));
		frame.function = profile_add_function(to, function);
		frame.opcode = add_text(copier, to, profile_string(from, frame.opcode));
		copier->frames.items[id] = profile_add_frame(to, frame) + 1;
	}
	return copier->frames.items[id] - 1;
}

static uint32_t copy_stack(struct stack_copier *copier, struct profile *to,
			   const struct profile *from, uint32_t id)
{
	if (id == NO_STACK)
		return id;
	while (copier->stacks.len <= id)
		vec_push(&copier->stacks, 0);
	if (!copier->stacks.items[id]) {
		const struct stack *stack = profile_stack(from, id);
		uint32_t caller = copy_stack(copier, to, from, stack->caller);
		uint32_t frame = copy_frame(copier, to, from, stack->frame);

		copier->stacks.items[id] = profile_add_stack(to, caller, frame) + 1;
	}
	return copier->stacks.items[id] - 1;
}

bool tally_takes_steps(const struct tally *tally)
{
	return tally->timeline && !tally_is_full(tally) && tally->chunk.steps.len < CHUNK_MAX_STEPS;
}

bool tally_is_full(const struct tally *tally)
{
	return intern_count(&tally->chunk.stacks) >= CHUNK_MAX_STACKS ||
	       tally->copier.text_bytes >= CHUNK_MAX_TEXT_BYTES ||
	       intern_count(&tally->catalogue.stacks) >= CATALOGUE_MAX_STACKS ||
	       tally->catalogue_text_bytes >= CATALOGUE_MAX_TEXT_BYTES;
}

uint32_t tally_native_function(struct tally *tally, const char *name, const char *file,
			       int32_t first_line, const char *library)
{
	uint32_t known = intern_count(&tally->catalogue.functions);
	struct function function = { profile_add_string(&tally->catalogue, name),
				     profile_add_string(&tally->catalogue, file), first_line,
				     profile_add_string(&tally->catalogue, library) };
	uint32_t id = profile_add_function(&tally->catalogue, function);

	tally->catalogue_text_bytes += id == known ? strlen(name) + strlen(file) : 0;
	return id;
}

uint32_t tally_function(struct tally *tally, const char *name, const char *file, int32_t first_line)
{
	return tally_native_function(tally, name, file, first_line, "");
}

uint32_t tally_process(struct tally *tally, struct tally_process *process)
{
	if (process->chunk != tally->chunk_number) {
		struct process facts = process->facts;

		facts.command = profile_add_string(&tally->chunk, process->command);
		facts.python = profile_add_string(&tally->chunk, process->python);
		facts.directory = profile_add_string(&tally->chunk, process->directory);
		process->id = profile_add_process(&tally->chunk, facts);
		process->chunk = tally->chunk_number;
	}
	return process->id;
}

static uint32_t add_label(struct tally *tally, const char *text)
{
	return text ? add_text(&tally->copier, &tally->chunk, text) : 0;
}

static uint32_t add_thread(struct tally *tally, struct tally_thread *thread, struct labels labels)
{
	struct thread facts = { tally_process(tally, thread->process),
				thread->tid,
				profile_add_string(&tally->chunk, thread->name),
				.windows = add_label(tally, labels.windows),
				.task = add_label(tally, labels.task),
				.endpoint = add_label(tally, labels.endpoint) };

	return profile_add_thread(&tally->chunk, facts);
}

uint32_t tally_thread(struct tally *tally, struct tally_thread *thread, struct labels labels)
{
	if (labels.windows || labels.task || labels.endpoint)
		return add_thread(tally, thread, labels);
	if (thread->chunk != tally->chunk_number) {
		thread->id = add_thread(tally, thread, labels);
		thread->chunk = tally->chunk_number;
	}
	return thread->id;
}

uint32_t tally_stack(struct tally *tally, uint32_t stack)
{
	return copy_stack(&tally->copier, &tally->chunk, &tally->catalogue, stack);
}

uint32_t tally_marker(struct tally *tally, uint32_t stack, const char *name)
{
	return profile_add_stack(&tally->catalogue, stack,
				 profile_add_marker_frame(&tally->catalogue, name));
}

struct row *tally_row(struct tally *tally, uint32_t stack, struct tally_thread *thread,
		      struct labels labels)
{
	uint32_t thread_id = tally_thread(tally, thread, labels);

	return profile_add_row(&tally->chunk, tally_stack(tally, stack), thread_id);
}

void tally_start_image(struct tally *tally, const struct record_start *record)
{
	if (tally->sampling_images++ == 0)
		tally->span_start_ns = record->time_ns;
	tally->cores = MAX(tally->cores, record->cores);
	tally->measured |= COLUMN_BIT(COLUMN_SAMPLES) | COLUMNS_CPU | COLUMN_BIT(COLUMN_WAIT) |
			   COLUMN_BIT(COLUMN_GC) |
			   COLUMN_RANGE(COLUMN_SLEEP_WAIT, COLUMN_CPU_WAIT) |
			   (record->sees_faults ? COLUMN_BIT(COLUMN_TOUCHED) : 0);
}

static void end_span(struct tally *tally, int64_t time_ns)
{
	profile_add_span(&tally->chunk, (struct span){ tally->span_start_ns, time_ns });
	tally->span_start_ns = time_ns;
}

void tally_stop_image(struct tally *tally, int64_t time_ns)
{
	if (--tally->sampling_images == 0)
		end_span(tally, time_ns);
}

bool tally_send(struct tally *tally, int64_t end_ns, uint64_t flush_token)
{
	struct profile *chunk = &tally->chunk;
	struct chunk_header header = { .flush_token = flush_token,
				       .start_ns = end_ns,
				       .end_ns = end_ns,
				       .taken = chunk->counters[COUNTER_TAKEN] };
	AUTO(buffer_deinit) struct buffer out = { 0 };

	if (tally->sampling_images)
		end_span(tally, end_ns);
	chunk->measured |= tally->measured;
	chunk->cores = tally->cores;
	chunk->rate_hz = tally->rate_hz;
	buffer_extend(&out, sizeof(header));
	if (chunk->spans.len || chunk->rows.len || chunk->events.len)
		chunk_encode(chunk, &out);
	if (chunk->spans.len) {
		header.start_ns = chunk->spans.items[0].start_ns;
		header.end_ns = chunk->spans.items[chunk->spans.len - 1].end_ns;
	}
	VEC_EACH(death, &chunk->deaths)
		header.deaths += 1 + death->left_out;
	header.bytes = out.len - sizeof(header);
	memcpy(header.lost, chunk->counters, LOST_REASON_COUNT * sizeof(uint64_t));
	memcpy(out.data, &header, sizeof(header));

	profile_deinit(chunk);
	profile_init(chunk);
	copier_deinit(&tally->copier);
	tally->chunk_number++;
	return (!header.bytes && !flush_token) || io_write_all(CONTROL_FD, out.data, out.len, NULL);
}

bool tally_catalogue_is_large(const struct tally *tally)
{
	size_t stacks = intern_count(&tally->catalogue.stacks), text = tally->catalogue_text_bytes;

	if (stacks >= CATALOGUE_MAX_STACKS / 4 || text >= CATALOGUE_MAX_TEXT_BYTES / 4)
		return true;
	return tally->chunk_number - tally->renewed_at_chunk >= CATALOGUE_SHORTEST_LIFE_CHUNKS &&
	       (stacks >= 2 * tally->kept_stacks + CATALOGUE_GROWTH_STACKS ||
		text >= 2 * tally->kept_text_bytes + CATALOGUE_GROWTH_TEXT_BYTES);
}

void tally_renew_catalogue(struct tally *tally, uint32_t **stacks, size_t count)
{
	AUTO(copier_deinit) struct stack_copier copier = { 0 };
	AUTO(profile_deinit) struct profile old = tally->catalogue;

	profile_init(&tally->catalogue);
	for (size_t i = 0; i < count; i++)
		*stacks[i] = copy_stack(&copier, &tally->catalogue, &old, *stacks[i]);
	tally->kept_text_bytes = tally->catalogue_text_bytes = copier.text_bytes;
	tally->kept_stacks = intern_count(&tally->catalogue.stacks);
	tally->catalogue_epoch++;
	tally->renewed_at_chunk = tally->chunk_number;
}
