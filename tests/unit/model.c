#include "tests/unit/model.h"

#include "tests/unit/unit.h"

#include <string.h>

/* The digits of a stack's number in this base are its frames, leaf last. */
#define FRAME_KINDS 4
#define PROCESSES 3

static const struct model_frame {
	const char *name, *file, *opcode;
	int32_t first_line, line, offset;
} frames[FRAME_KINDS] = {
	{ "<module>", "app.py", "", 1, 0, NO_OFFSET },
	{ "Cart.total", "app.py", "BINARY_OP", 17, 19, 44 },
	{ "計算", "a;b\n\xff.py", "CALL", INT32_MAX - 1, INT32_MAX, 0 },
	{ FRAME_CUT, "", "", 0, -1, INT32_MAX },
};
static const char *const commands[PROCESSES] = { "python app.py", "", "app.py" };
static const char *const thread_names[MODEL_THREADS] = { "main", "", "main", "a", "b", "CALL" };
static const char *const endpoints[] = { "", "GET /orders/<key>" };

static uint32_t add_stack(struct profile *profile, uint32_t number)
{
	uint32_t rest = number / FRAME_KINDS;
	uint32_t caller = rest ? add_stack(profile, rest) : NO_CALLER;
	const struct model_frame *kind = &frames[number % FRAME_KINDS];
	struct function function = { profile_add_string(profile, kind->name),
				     profile_add_string(profile, kind->file), kind->first_line,
				     profile_add_string(profile, kind->opcode) };
	struct frame frame = { profile_add_function(profile, function), kind->line, kind->offset,
			       profile_add_string(profile, kind->opcode) };

	return profile_add_stack(profile, caller, profile_add_frame(profile, frame));
}

static uint32_t stack_number(const struct profile *profile, uint32_t id)
{
	if (id == NO_CALLER)
		return 0;
	const struct stack *stack = profile_stack(profile, id);
	const struct frame *frame = profile_frame(profile, stack->frame);
	const struct function *function = profile_function(profile, frame->function);
	uint32_t kind = 0;

	while (kind + 1 < FRAME_KINDS && frames[kind].line != frame->line)
		kind++;
	assert_int_equal(frame->line, frames[kind].line);
	assert_int_equal(frame->offset, frames[kind].offset);
	assert_int_equal(function->first_line, frames[kind].first_line);
	assert_string_equal(profile_string(profile, frame->opcode), frames[kind].opcode);
	assert_string_equal(profile_string(profile, function->name), frames[kind].name);
	assert_string_equal(profile_string(profile, function->library), frames[kind].opcode);
	assert_string_equal(profile_string(profile, function->file), frames[kind].file);
	return stack_number(profile, stack->caller) * FRAME_KINDS + kind;
}

static uint32_t add_process(struct profile *profile, uint32_t number)
{
	struct process process = {
		.start_ns = INT64_MAX - number,
		.pid = (int32_t)number,
		.parent_pid = 7,
		.ancestor_pids = { 7, 5 },
		.uid = UINT32_MAX - number,
		.command = profile_add_string(profile, commands[number]),
		.python = profile_add_string(profile, "3.14.7t"),
		.directory = profile_add_string(profile, "/srv"),
	};

	return profile_add_process(profile, process);
}

static uint32_t process_number(const struct profile *profile, uint32_t id)
{
	const struct process *process = profile_process(profile, id);
	uint32_t number = (uint32_t)process->pid % PROCESSES;

	assert_int_equal(process->start_ns, INT64_MAX - number);
	assert_int_equal(process->parent_pid, 7);
	assert_int_equal(process->ancestor_pids[1], 5);
	assert_int_equal(process->uid, UINT32_MAX - number);
	assert_string_equal(profile_string(profile, process->command), commands[number]);
	assert_string_equal(profile_string(profile, process->python), "3.14.7t");
	assert_string_equal(profile_string(profile, process->directory), "/srv");
	return number;
}

static uint32_t thread_number(const struct profile *profile, uint32_t id)
{
	const struct thread *thread = profile_thread(profile, id);
	uint32_t number = (uint32_t)thread->tid % MODEL_THREADS;

	assert_int_equal(process_number(profile, thread->process), number % PROCESSES);
	assert_string_equal(profile_string(profile, thread->name), thread_names[number]);
	assert_string_equal(profile_string(profile, thread->endpoint), endpoints[number % 2]);
	return number;
}

static uint64_t digest(uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	uint64_t seed = ((a * 1000003 + b) * 1000003 + c) * 1000003 + d;

	return random_next(&seed);
}

static uint64_t point_digest(const struct profile *profile, const struct memory_point *point)
{
	return digest((uint64_t)point->time_ns, process_number(profile, point->process),
		      point->rss_bytes,
		      digest(point->max_rss_bytes, point->heap_bytes, point->max_heap_bytes,
			     digest(point->pss_bytes, point->max_pss_bytes, 0, 0)));
}

static uint64_t event_digest(const struct event *event)
{
	return digest((uint64_t)event->time_ns, event->kind, (uint64_t)event->pid,
		      (uint64_t)event->value);
}

static uint64_t request_digest(const struct profile *profile, const struct slow_request *request)
{
	uint64_t sum = digest((uint64_t)request->unseen_ns, request->flags, 0, 0);

	REQUEST_EACH_PART(part, profile, request)
		sum += digest(stack_number(profile, part->stack), part->cpu_ns, part->wait_ns,
			      part->await_ns);
	return digest((uint64_t)request->start_ns, (uint64_t)request->end_ns,
		      thread_number(profile, request->thread), sum);
}

static uint64_t death_digest(const struct profile *profile, const struct death *death)
{
	uint64_t sum = digest((uint64_t)death->time_ns, process_number(profile, death->process),
			      death->cause, (uint64_t)death->status);

	assert_string_equal(profile_string(profile, death->sender_name),
			    thread_names[death->sender_pid]);
	sum = digest(sum, (uint64_t)death->signal, death->sender, death->sender_uid);
	sum = digest(sum, death->is_near_oom, death->limit_bytes, death->used_bytes);
	sum = digest(sum, death->rss_bytes, death->left_out, death->has_details);
	sum = digest(sum, death->growth, (uint64_t)death->growth_ns, death->unlisted_threads);
	for (size_t i = 0; i < death->thread_count; i++) {
		const struct death_thread *last = &death->threads[i];

		sum = digest(sum, thread_number(profile, last->thread),
			     stack_number(profile, last->stack), last->flags);
		sum = digest(sum, last->alike, (uint64_t)last->age_ns, (uint64_t)last->slept_ns);
	}
	for (size_t i = 0; i < death->line_count; i++)
		sum = digest(sum, stack_number(profile, death->lines[i].stack),
			     death->lines[i].bytes, 0);
	return sum;
}

/* Zero, small and huge are all likely. */
static uint64_t random_amount(uint64_t *seed)
{
	uint32_t shift = 16 + random_below(seed, 48);

	return random_below(seed, 3) ? random_next(seed) >> shift : 0;
}

static uint32_t add_thread(struct profile *profile, uint32_t tid)
{
	struct thread thread = { .process = add_process(profile, tid % PROCESSES),
				 .tid = (int32_t)tid,
				 .name = profile_add_string(profile, thread_names[tid]),
				 .endpoint = profile_add_string(profile, endpoints[tid % 2]) };

	return profile_add_thread(profile, thread);
}

static void fill_request(struct model *model, struct profile *profile, uint64_t *seed)
{
	int64_t start_ns = (int64_t)random_amount(seed);
	struct slow_request request = { .start_ns = start_ns,
					.end_ns = start_ns + (int64_t)random_amount(seed),
					.unseen_ns = (int64_t)random_amount(seed),
					.thread = add_thread(profile,
							     random_below(seed, MODEL_THREADS)),
					.flags = random_below(seed, 2) };
	const struct slow_request *added = profile_add_request(profile, request);

	for (uint32_t n = random_below(seed, REQUEST_MAX_PARTS + 1); n > 0; n--)
		profile_add_request_part(
			profile,
			(struct request_part){ add_stack(profile, random_below(seed, MODEL_STACKS)),
					       random_amount(seed), random_amount(seed),
					       random_amount(seed) });
	model->request_digest += request_digest(profile, added);
}

static void fill_death(struct model *model, struct profile *profile, uint64_t *seed)
{
	uint32_t sender = random_below(seed, MODEL_THREADS);
	struct death death = {
		.time_ns = (int64_t)random_amount(seed),
		.process = add_process(profile, random_below(seed, PROCESSES)),
		.cause = random_below(seed, DEATH_CAUSE_COUNT),
		.status = (int32_t)random_below(seed, 257) - 1,
		.signal = (int32_t)random_below(seed, 65),
		.sender = random_below(seed, SENDER_COUNT),
		.sender_pid = (int32_t)sender,
		.sender_uid = (uint32_t)random_next(seed),
		.sender_name = profile_add_string(profile, thread_names[sender]),
		.is_near_oom = random_below(seed, 2),
		.limit_bytes = random_amount(seed),
		.used_bytes = random_amount(seed),
		.rss_bytes = random_amount(seed),
		.left_out = random_amount(seed),
		.has_details = random_below(seed, 2),
		.growth = random_below(seed, GROWTH_COUNT),
		.growth_ns = (int64_t)random_amount(seed),
		.thread_count = random_below(seed, DEATH_MAX_THREADS + 1),
		.line_count = random_below(seed, DEATH_MAX_LINES + 1),
		.unlisted_threads = random_below(seed, 3),
	};

	for (size_t i = 0; i < death.thread_count; i++)
		death.threads[i] = (struct death_thread){
			add_thread(profile, random_below(seed, MODEL_THREADS)),
			i % 4 ? add_stack(profile, random_below(seed, MODEL_STACKS)) : NO_CALLER,
			random_below(seed, 8),
			random_below(seed, 3),
			(int64_t)random_amount(seed),
			(int64_t)random_amount(seed)
		};
	for (size_t i = 0; i < death.line_count; i++)
		death.lines[i] =
			(struct death_line){ add_stack(profile, random_below(seed, MODEL_STACKS)),
					     random_amount(seed) };
	vec_push(&profile->deaths, death);
	model->event_digest += death_digest(profile, &death);
}

static void fill_row(struct model *model, struct profile *profile, uint64_t *seed)
{
	uint32_t stack = random_below(seed, MODEL_STACKS), tid = random_below(seed, MODEL_THREADS);
	struct row *row =
		profile_add_row(profile, add_stack(profile, stack), add_thread(profile, tid));

	for (size_t column = 0; column < STORED_COLUMN_COUNT; column++) {
		uint64_t amount = profile->measured & COLUMN_BIT(column) ? random_amount(seed) : 0;
		uint64_t *expected = &model->values[stack][tid][column];
		bool keeps_most = columns[column].merge == MERGE_MAX;

		row->values[column] = keeps_most ? MAX(row->values[column], amount)
						 : row->values[column] + amount;
		*expected = keeps_most ? MAX(*expected, amount) : *expected + amount;
	}
}

static void fill_timeline(struct model *model, struct profile *profile, uint64_t *seed)
{
	int64_t start = random_below(seed, MODEL_TIME_NS - 20),
		end = start + random_below(seed, 20);
	struct memory_point point = { start,
				      add_process(profile, random_below(seed, PROCESSES)),
				      random_amount(seed),
				      random_amount(seed),
				      random_amount(seed),
				      random_amount(seed),
				      random_amount(seed),
				      random_amount(seed) };
	struct event event = { end, random_below(seed, EVENT_KIND_COUNT), (int32_t)start,
			       (int32_t)random_below(seed, 10) - 1 };

	profile_add_span(profile, (struct span){ start, end });
	for (int64_t ns = start; ns < end; ns++)
		model->recorded[ns] = true;
	vec_push(&profile->memory, point);
	model->memory_digest += point_digest(profile, &point);
	vec_push(&profile->events, event);
	model->event_digest += event_digest(&event);
}

/* The last number stands for a window on every process. */
static void fill_window(struct model *model, struct profile *profile, uint64_t *seed)
{
	uint32_t number = random_below(seed, PROCESSES + 1);
	struct window_sum sum = {
		profile_add_string(profile, thread_names[number]),
		number == PROCESSES ? EVERY_PROCESS : add_process(profile, number),
		{ 1, INT64_MAX },
		.open_ns = (int64_t)random_amount(seed) - 1000,
	};

	for (uint32_t n = random_below(seed, 20); n > 0; n--)
		histogram_add(&sum.closed, (int64_t)random_amount(seed));
	VEC_EACH(bucket, &sum.closed.buckets)
		model->window_digest += bucket->count * digest(number, bucket->index, 0, 0);
	model->window_digest += (uint64_t)sum.open_ns;
	model->openings[number] += sum.closed.count;
	model->opened_ns[number] += sum.closed.total_ns;
	profile_add_window_sum(profile, &sum);
	histogram_deinit(&sum.closed);
}

static void read_windows(const struct profile *profile, struct model *out)
{
	VEC_EACH(sum, &profile->window_sums) {
		uint32_t number = sum->process == EVERY_PROCESS
					  ? PROCESSES
					  : process_number(profile, sum->process);

		assert_string_equal(profile_string(profile, sum->name), thread_names[number]);
		assert_int_equal(sum->extent.end_ns, INT64_MAX);
		VEC_EACH(bucket, &sum->closed.buckets)
			out->window_digest += bucket->count * digest(number, bucket->index, 0, 0);
		out->window_digest += (uint64_t)sum->open_ns;
		out->openings[number] = sum->closed.count;
		out->opened_ns[number] = sum->closed.total_ns;
	}
}

void model_fill(struct model *model, struct profile *profile, uint64_t *seed)
{
	profile->measured |= random_next(seed) % COLUMN_BIT(STORED_COLUMN_COUNT);
	model->measured |= profile->measured;
	for (uint32_t n = random_below(seed, 4) ? random_below(seed, 200) : 0; n > 0; n--)
		fill_row(model, profile, seed);
	for (uint32_t n = random_below(seed, 8); n > 0; n--)
		fill_timeline(model, profile, seed);
	for (uint32_t n = random_below(seed, 4); n > 0; n--)
		fill_request(model, profile, seed);
	for (uint32_t n = random_below(seed, 3); n > 0; n--)
		fill_death(model, profile, seed);
	for (uint32_t n = random_below(seed, 4); n > 0; n--)
		fill_window(model, profile, seed);
	for (size_t id = 0; id < COUNTER_COUNT; id++) {
		uint64_t amount = random_amount(seed);

		profile->counters[id] += amount;
		model->counters[id] += amount;
	}
}

static void read_rows(const struct profile *profile, struct model *out)
{
	bool seen[MODEL_STACKS][MODEL_THREADS] = { 0 };

	VEC_EACH(row, &profile->rows) {
		uint32_t stack = stack_number(profile, row->stack);
		uint32_t thread = thread_number(profile, row->thread);

		assert_in_range(stack, 0, MODEL_STACKS - 1);
		assert_false(seen[stack][thread]);
		seen[stack][thread] = true;
		memcpy(out->values[stack][thread], row->values, sizeof(row->values));
	}
}

void model_assert_matches(const struct model *model, const struct profile *profile)
{
	AUTO(mem_release) struct model *found = xcalloc(1, sizeof(*found));
	int64_t previous_end = -1, duration = 0;

	read_rows(profile, found);
	read_windows(profile, found);
	VEC_EACH(span, &profile->spans) {
		assert_in_range(span->start_ns, previous_end + 1, span->end_ns - 1);
		assert_in_range(span->end_ns, 1, MODEL_TIME_NS);
		for (int64_t ns = span->start_ns; ns < span->end_ns; ns++, duration++)
			found->recorded[ns] = true;
		previous_end = span->end_ns;
	}
	VEC_EACH(point, &profile->memory)
		found->memory_digest += point_digest(profile, point);
	VEC_EACH(event, &profile->events)
		found->event_digest += event_digest(event);
	VEC_EACH(death, &profile->deaths)
		found->event_digest += death_digest(profile, death);
	VEC_EACH(request, &profile->requests)
		found->request_digest += request_digest(profile, request);

	assert_memory_equal(found->values, model->values, sizeof(model->values));
	assert_memory_equal(found->recorded, model->recorded, sizeof(model->recorded));
	assert_memory_equal(profile->counters, model->counters, sizeof(model->counters));
	assert_int_equal(profile_duration_ns(profile), duration);
	assert_int_equal(profile->measured, model->measured);
	assert_int_equal(found->memory_digest, model->memory_digest);
	assert_int_equal(found->event_digest, model->event_digest);
	assert_int_equal(found->request_digest, model->request_digest);
	assert_int_equal(found->window_digest, model->window_digest);
	assert_memory_equal(found->openings, model->openings, sizeof(model->openings));
	assert_memory_equal(found->opened_ns, model->opened_ns, sizeof(model->opened_ns));
}
