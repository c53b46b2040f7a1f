#include "cli/fleet/slice.h"

#include "cli/fleet/window_sums.h"
#include "cli/query/rss.h"
#include "common/base/clock.h"
#include "common/proto/protocol.h"

#include <stddef.h>
#include <xxhash.h>

#define BATCH_BYTES ((size_t)16 << 20)
/* Past this many, remembering what has been sent would cost more than sending it again. */
#define DEFINED_MAX 500000

/* The key of an element of the row_ or the held_ arrays. */
struct entry_key {
	uint64_t owner; /* row_born or held_process */
	uint32_t stack, thread, task, endpoint, windows, unused;
};

struct entries {
	struct intern keys;
	VEC(struct row) rows;
};

struct writing {
	struct batch *batch;
	const struct slice *slice;
	const struct profile *sum;
	uint64_t *frames, *stacks, *processes; /* the hash of each */
	struct entries lists[2];	       /* by schema_is_held */
};

static uint64_t hash_number(uint64_t seed, uint64_t number)
{
	return XXH3_64bits_withSeed(&number, sizeof(number), seed);
}

/* All of a frame's row but its key. */
static void put_frame(struct buffer *out, const struct profile *profile, uint32_t id)
{
	const struct frame *frame = profile_frame(profile, id);
	const struct function *function = profile_function(profile, frame->function);

	wire_put_text(out, profile_string(profile, function->name));
	wire_put_text(out, profile_string(profile, function->file));
	wire_put_text(out, profile_string(profile, function->library));
	wire_put_text(out, profile_string(profile, frame->opcode));
	wire_put_number(out, (uint64_t)function->first_line);
	wire_put_number(out, (uint64_t)frame->line);
	wire_put_number(out, (uint64_t)frame->offset);
}

/* Code has the same hash on every host. A process's is its own, and outlasts an exec. */
static void hash_tables(struct writing *writing)
{
	const struct profile *sum = writing->sum;
	AUTO(buffer_deinit) struct buffer row = { 0 };

	for (uint32_t id = 0; id < intern_count(&sum->frames); id++) {
		buffer_truncate(&row, 0);
		put_frame(&row, sum, id);
		writing->frames[id] = XXH3_64bits(row.data, row.len);
	}
	for (uint32_t id = 0; id < intern_count(&sum->stacks); id++) {
		const struct stack *stack = profile_stack(sum, id);
		uint64_t caller = stack->caller == NO_CALLER ? 0 : writing->stacks[stack->caller];

		writing->stacks[id] = hash_number(caller, writing->frames[stack->frame]);
	}
	for (uint32_t id = 0; id < intern_count(&sum->processes); id++) {
		const struct process *process = profile_process(sum, id);
		uint64_t hash = hash_number(writing->slice->stream, (uint64_t)process->start_ns);

		writing->processes[id] = hash_number(hash, (uint64_t)process->pid);
	}
}

/* Starts the row of a stack or frame; NULL if the stream's shard has it for that day. */
static struct buffer *begin_definition(struct writing *writing, enum table_id table, uint64_t hash)
{
	struct batch *batch = writing->batch;
	const uint64_t key[] = { writing->slice->stream, hash };
	uint32_t known = intern_count(&batch->defined);

	if (intern_add(&batch->defined, key, sizeof(key)) < known)
		return NULL;
	wire_put_time(&batch->rows[table], batch->day * DAY_S);
	wire_put_number(&batch->rows[table], writing->slice->stream);
	wire_put_number(&batch->rows[table], hash);
	return &batch->rows[table];
}

static void define_stack(struct writing *writing, uint32_t leaf)
{
	struct buffer *out = begin_definition(writing, TABLE_STACKS, writing->stacks[leaf]);
	uint32_t frames[PROFILE_MAX_DEPTH];
	size_t depth = 0;

	if (!out)
		return;
	for (uint32_t id = leaf; id != NO_CALLER; id = profile_stack(writing->sum, id)->caller)
		frames[depth++] = profile_stack(writing->sum, id)->frame;
	wire_put_count(out, depth);
	while (depth--) {
		uint64_t hash = writing->frames[frames[depth]];
		struct buffer *definition = begin_definition(writing, TABLE_FRAMES, hash);

		wire_put_number(out, hash);
		if (definition)
			put_frame(definition, writing->sum, frames[depth]);
	}
}

/* The minute from which the process's heap is known: leaks tells start-up growth by it. */
static uint64_t birth_of(const struct profile *sum, const struct row *row)
{
	const struct heap_state *heap =
		row->values[COLUMN_ALLOC] || row->values[COLUMN_FREED]
			? profile_find_heap(sum, profile_thread(sum, row->thread)->process)
			: NULL;

	return heap ? (uint64_t)heap->since_ns / NS_PER_S / MINUTE_S * MINUTE_S : 0;
}

/* Threads of one name become one, and so do processes, except for what their heaps hold. */
static void add_entry(struct writing *writing, const struct row *row, bool held)
{
	const struct thread *thread = profile_thread(writing->sum, row->thread);
	struct entries *list = &writing->lists[held];
	bool wanted = false;

	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++)
		wanted |= row->values[id] && schema_is_held(id) == held;
	if (!wanted)
		return;
	struct entry_key key = { held ? writing->processes[thread->process]
				      : birth_of(writing->sum, row),
				 row->stack,
				 thread->name,
				 thread->task,
				 thread->endpoint,
				 thread->windows,
				 0 };
	uint32_t id = intern_add(&list->keys, &key, sizeof(key));

	if (id == list->rows.len) {
		vec_push(&list->rows, (struct row){ 0 });
		define_stack(writing, row->stack);
	}
	columns_add(list->rows.items[id].values, row->values);
}

static void put_keys(struct buffer *out, const struct writing *writing, const struct entries *list)
{
	uint32_t count = intern_count(&list->keys);
	AUTO(mem_release) struct entry_key *keys = xcalloc(count, sizeof(*keys));

	for (uint32_t i = 0; i < count; i++)
		keys[i] = *(const struct entry_key *)intern_get(&list->keys, i);
	wire_put_count(out, count);
	for (uint32_t i = 0; i < count; i++)
		wire_put_number(out, keys[i].owner);
	wire_put_count(out, count);
	for (uint32_t i = 0; i < count; i++)
		wire_put_number(out, writing->stacks[keys[i].stack]);
	wire_put_count(out, count);
	for (uint32_t i = 0; i < count; i++)
		wire_put_text(out, profile_string(writing->sum, keys[i].thread));
	wire_put_count(out, count);
	for (uint32_t i = 0; i < count; i++)
		wire_put_text(out, profile_string(writing->sum, keys[i].task));
	wire_put_count(out, count);
	for (uint32_t i = 0; i < count; i++)
		wire_put_text(out, profile_string(writing->sum, keys[i].endpoint));
	wire_put_count(out, count);
	for (uint32_t i = 0; i < count; i++)
		wire_put_text(out, profile_string(writing->sum, keys[i].windows));
}

static void put_request_keys(struct buffer *out, const struct profile *sum)
{
	enum {
		NUMBER_FIELDS = 6,
		TEXT_FIELDS = 3
	};

	for (size_t field = 0; field < NUMBER_FIELDS + TEXT_FIELDS; field++) {
		wire_put_count(out, sum->requests.len);
		VEC_EACH(request, &sum->requests) {
			const struct thread *thread = profile_thread(sum, request->thread);
			const int64_t numbers[NUMBER_FIELDS] = {
				request->start_ns,
				request->end_ns,
				request->unseen_ns,
				request->flags,
				profile_process(sum, thread->process)->pid,
				thread->tid
			};
			const uint32_t texts[TEXT_FIELDS] = { thread->name, thread->task,
							      thread->endpoint };

			if (field < NUMBER_FIELDS)
				wire_put_number(out, (uint64_t)numbers[field]);
			else
				wire_put_text(out,
					      profile_string(sum, texts[field - NUMBER_FIELDS]));
		}
	}
}

static void put_requests(struct buffer *out, const struct writing *writing)
{
	put_request_keys(out, writing->sum);
	wire_put_count(out, writing->sum->requests.len);
	VEC_EACH(request, &writing->sum->requests) {
		wire_put_count(out, (size_t)request->part_count * REQUEST_PART_NUMBERS);
		REQUEST_EACH_PART(part, writing->sum, request) {
			wire_put_number(out, writing->stacks[part->stack]);
			wire_put_number(out, part->cpu_ns);
			wire_put_number(out, part->wait_ns);
			wire_put_number(out, part->await_ns);
		}
	}
}

/* An array stops after its last value that is not zero, so an unused column costs a byte. */
static void put_column(struct buffer *out, const struct entries *list, enum column_id id)
{
	size_t count = list->rows.len;

	while (count && !list->rows.items[count - 1].values[id])
		count--;
	wire_put_count(out, count);
	for (size_t i = 0; i < count; i++)
		wire_put_number(out, list->rows.items[i].values[id]);
}

static void put_heaps(struct buffer *out, const struct writing *writing)
{
	static const size_t fields[] = {
		offsetof(struct heap_state, since_ns),
		offsetof(struct heap_state, time_ns),
		offsetof(struct heap_state, peak_ns),
		offsetof(struct heap_state, live_bytes),
		offsetof(struct heap_state, python_live_bytes),
		offsetof(struct heap_state, peak_bytes),
		offsetof(struct heap_state, python_peak_bytes),
		offsetof(struct heap_state, interval_bytes),
	};

	wire_put_count(out, writing->sum->heaps.len);
	VEC_EACH(heap, &writing->sum->heaps)
		wire_put_number(out, writing->processes[heap->process]);
	for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
		wire_put_count(out, writing->sum->heaps.len);
		VEC_EACH(heap, &writing->sum->heaps)
			buffer_append(out, (const char *)heap + fields[i], sizeof(uint64_t));
	}
}

/* RSS, the heap and PSS, each summed over the processes: at the end, and at its highest. */
static void put_memory(struct buffer *out, const struct profile *sum)
{
	AUTO(rss_deinit) struct rss rss;
	AUTO(rss_deinit) struct rss heap;
	AUTO(rss_deinit) struct rss pss;

	rss_init(&rss, sum);
	rss_init_heap(&heap, sum);
	rss_init_pss(&pss, sum);
	wire_put_number(out, rss.bytes);
	wire_put_number(out, rss.max_bytes);
	wire_put_number(out, heap.bytes);
	wire_put_number(out, heap.max_bytes);
	wire_put_number(out, pss.bytes);
	wire_put_number(out, pss.max_bytes);
}

static void put_names(struct buffer *out, const char *host, const struct recording *recording,
		      struct span span)
{
	AUTO(json_release)
	json_t *labels = recording_labels_during(recording, span.start_ns, span.end_ns);
	const char *service = recording_label(recording, "service"), *key;
	json_t *value;

	// A rule names its recordings after their pods, and the replicas of a service are many.
	if (!*service && *recording->rule)
		service = recording->container;
	wire_put_text(out, host);
	wire_put_text(out, *service ? service : recording->name);
	wire_put_count(out, json_object_size(labels));
	json_object_foreach(labels, key, value)
		wire_put_text(out, key);
	wire_put_count(out, json_object_size(labels));
	json_object_foreach(labels, key, value)
		wire_put_text(out, json_string_value(value) ?: "");
}

/* Goes on from the labels, in the order of the fields in schema.c. */
static void put_numbers(struct buffer *out, const struct writing *writing)
{
	const struct profile *sum = writing->sum;

	wire_put_count(out, (size_t)__builtin_popcountll(sum->measured));
	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++)
		if (sum->measured & COLUMN_BIT(id))
			wire_put_text(out, columns[id].name);
	wire_put_number(out, (uint64_t)profile_extent(sum).start_ns);
	wire_put_number(out, (uint64_t)profile_extent(sum).end_ns);
	wire_put_number(out, (uint64_t)profile_duration_ns(sum));
	wire_put_number(out, sum->rate_hz);
	wire_put_number(out, sum->cores);
	put_memory(out, sum);
	put_heaps(out, writing);
	put_keys(out, writing, &writing->lists[false]);
	put_keys(out, writing, &writing->lists[true]);
	put_requests(out, writing);
	window_sums_put(out, sum);
	for (size_t id = 0; id < COUNTER_COUNT; id++)
		wire_put_number(out, sum->counters[id]);
	for (enum column_id id = 0; id < STORED_COLUMN_COUNT; id++)
		put_column(out, &writing->lists[schema_is_held(id)], id);
}

static void writing_deinit(struct writing *writing)
{
	free(writing->frames);
	free(writing->stacks);
	free(writing->processes);
	for (size_t i = 0; i < ARRAY_LEN(writing->lists); i++) {
		intern_deinit(&writing->lists[i].keys);
		vec_deinit(&writing->lists[i].rows);
	}
}

/*
 * An insert is atomic only within a partition. If a batch spanned two days, the later one might
 * arrive alone, and the earlier would never be sent again.
 */
static bool make_room(struct batch *batch, uint32_t day, struct error *err)
{
	bool afresh = day != batch->day || intern_count(&batch->defined) > DEFINED_MAX;
	size_t bytes = 0;

	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		bytes += batch->rows[table].len;
	if ((afresh || bytes >= BATCH_BYTES) && !batch_send(batch, err))
		return false;
	if (afresh)
		batch_deinit(batch);
	batch->day = day;
	return true;
}

bool batch_add(struct batch *batch, const struct slice *slice, uint64_t version, const char *host,
	       const struct recording *recording, struct error *err)
{
	const struct profile *sum = &slice->sum;
	struct buffer *out = &batch->rows[TABLE_SLICES];
	AUTO(writing_deinit)
	struct writing writing = {
		.batch = batch,
		.slice = slice,
		.sum = sum,
		.frames = xcalloc(intern_count(&sum->frames), sizeof(uint64_t)),
		.stacks = xcalloc(intern_count(&sum->stacks), sizeof(uint64_t)),
		.processes = xcalloc(intern_count(&sum->processes), sizeof(uint64_t)),
	};

	if (!make_room(batch, slice->time_s / DAY_S, err))
		return false;
	hash_tables(&writing);
	VEC_EACH(row, &sum->rows) {
		add_entry(&writing, row, false);
		add_entry(&writing, row, true);
	}
	VEC_EACH(part, &sum->request_parts)
		define_stack(&writing, part->stack);
	wire_put_time(out, slice->time_s);
	wire_put_number(out, slice->stream);
	wire_put_number(out, slice->first_id);
	wire_put_number(out, slice->last_id);
	wire_put_number(out, version);
	put_names(out, host, recording, profile_extent(sum));
	put_numbers(out, &writing);
	batch->waiting_slices++;
	batch->waiting_samples += sum->counters[COUNTER_TAKEN];
	return true;
}

bool batch_send(struct batch *batch, struct error *err)
{
	// In this order, nothing arrives before what it refers to.
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		AUTO(mem_release) char *names = schema_field_names(table);

		if (!server_insert(batch->server, table_names[table], names, &batch->rows[table],
				   err))
			return false;
		buffer_deinit(&batch->rows[table]);
	}
	batch->slices += batch->waiting_slices;
	batch->samples += batch->waiting_samples;
	batch->waiting_slices = batch->waiting_samples = 0;
	return true;
}

void batch_deinit(struct batch *batch)
{
	for (enum table_id table = 0; table < TABLE_COUNT; table++)
		buffer_deinit(&batch->rows[table]);
	intern_deinit(&batch->defined);
	*batch =
		(struct batch){ batch->server, .slices = batch->slices, .samples = batch->samples };
}
