/*
 * Writes the .profd file that a JSON description on standard input asks for, so that tests know
 * every number in it. profiles.py makes the description. In its strings a character is a byte.
 */
#include "cli/export/export.h"
#include "common/profile/chunk.h"

static const char *fact_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static int64_t fact_integer(const json_t *object, const char *key)
{
	return MAX(json_integer_value(json_object_get(object, key)), 0);
}

static int32_t small(const json_t *object, const char *key)
{
	return (int32_t)json_integer_value(json_object_get(object, key));
}

static uint32_t add_text(struct profile *profile, const json_t *object, const char *key)
{
	AUTO(buffer_deinit) struct buffer bytes = { 0 };

	buffer_puts(&bytes, "");
	for (const char *at = fact_text(object, key); *at;) {
		uint32_t point = 0;

		at += text_decode(at, &point);
		*(uint8_t *)buffer_extend(&bytes, 1) = (uint8_t)point;
	}
	return profile_add_string(profile, bytes.data);
}

static uint32_t add_process(struct profile *profile, const json_t *owner)
{
	const json_t *in = json_object_get(owner, "process");
	struct process process = {
		.start_ns = fact_integer(in, "start_ns"),
		.own_root = (uint64_t)fact_integer(in, "own_root"),
		.pid = small(in, "pid"),
		.parent_pid = small(in, "parent_pid"),
		.uid = (uint32_t)small(in, "uid"),
	};

	process.command = add_text(profile, in, "command");
	process.python = add_text(profile, in, "python");
	process.directory = add_text(profile, in, "directory");
	process.host = add_text(profile, in, "host");
	process.labels = add_text(profile, in, "labels");
	return profile_add_process(profile, process);
}

static uint32_t add_stack(struct profile *profile, const json_t *frames)
{
	uint32_t stack = NO_CALLER;
	size_t index;
	json_t *in;

	json_array_foreach(frames, index, in) {
		struct function function = { .first_line = small(in, "first_line") };
		struct frame frame = { .line = small(in, "line"), .offset = small(in, "offset") };

		function.name = add_text(profile, in, "function");
		function.file = add_text(profile, in, "file");
		function.library = add_text(profile, in, "library");
		frame.function = profile_add_function(profile, function);
		frame.opcode = add_text(profile, in, "opcode");
		stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
	}
	return stack;
}

static uint32_t add_thread(struct profile *profile, const json_t *in)
{
	struct thread thread = { add_process(profile, in), .tid = small(in, "tid") };

	thread.name = add_text(profile, in, "thread");
	thread.windows = add_text(profile, in, "windows");
	thread.task = add_text(profile, in, "task");
	thread.endpoint = add_text(profile, in, "endpoint");
	return profile_add_thread(profile, thread);
}

static void add_heap(struct profile *profile, const json_t *in)
{
	struct heap_state heap = {
		.since_ns = fact_integer(in, "since_ns"),
		.time_ns = fact_integer(in, "time_ns"),
		.peak_ns = fact_integer(in, "peak_ns"),
		.live_bytes = (uint64_t)fact_integer(in, "live_bytes"),
		.python_live_bytes = (uint64_t)fact_integer(in, "python_live_bytes"),
		.peak_bytes = (uint64_t)fact_integer(in, "peak_bytes"),
		.python_peak_bytes = (uint64_t)fact_integer(in, "python_peak_bytes"),
		.interval_bytes = (uint64_t)fact_integer(in, "interval_bytes"),
	};

	heap.process = add_process(profile, in);
	heap.peak_stack = add_stack(profile, json_object_get(in, "peak_stack"));
	vec_push(&profile->heaps, heap);
}

static void add_step(struct profile *profile, const json_t *in)
{
	struct step step = { .time_ns = fact_integer(in, "time_ns"),
			     .task = (uint64_t)fact_integer(in, "task_id"),
			     .state = (enum step_state)small(in, "state") };

	step.task_name = add_text(profile, in, "task_name");
	step.stack = add_stack(profile, json_object_get(in, "stack"));
	step.thread = add_thread(profile, in);
	vec_push(&profile->steps, step);
}

static void add_request(struct profile *profile, const json_t *in)
{
	size_t index;
	json_t *part;

	profile_add_request(profile,
			    (struct slow_request){ .start_ns = fact_integer(in, "start_ns"),
						   .end_ns = fact_integer(in, "end_ns"),
						   .unseen_ns = fact_integer(in, "unseen_ns"),
						   .thread = add_thread(profile, in),
						   .flags = (uint32_t)small(in, "flags") });
	json_array_foreach(json_object_get(in, "parts"), index, part)
		profile_add_request_part(
			profile,
			(struct request_part){ add_stack(profile, json_object_get(part, "stack")),
					       (uint64_t)fact_integer(part, "cpu_s"),
					       (uint64_t)fact_integer(part, "wait_s"),
					       (uint64_t)fact_integer(part, "await_s") });
}

static void add_openings(struct profile *profile, const json_t *in)
{
	struct window_sum sum = { add_text(profile, in, "name"),
				  .extent = profile_extent(profile) };
	size_t index;
	json_t *length;

	sum.process = add_process(profile, in);
	json_array_foreach(json_object_get(in, "lengths_ns"), index, length)
		histogram_add(&sum.closed, json_integer_value(length));
	sum.open_ns = fact_integer(in, "open_ns");
	profile_add_window_sum(profile, &sum);
	histogram_deinit(&sum.closed);
}

static void add_row(struct profile *profile, const json_t *in)
{
	uint32_t thread = add_thread(profile, in);
	struct row *row =
		profile_add_row(profile, add_stack(profile, json_object_get(in, "stack")), thread);

	for (size_t id = 0; id < STORED_COLUMN_COUNT; id++)
		row->values[id] += (uint64_t)fact_integer(in, columns[id].name);
}

static void fill(struct profile *profile, const json_t *chunk)
{
	size_t index;
	json_t *in;

	profile->cores = (uint32_t)small(chunk, "cores");
	profile_add_span(profile, (struct span){ fact_integer(chunk, "start_ns"),
						 fact_integer(chunk, "end_ns") });
	for (size_t id = 0; id < STORED_COLUMN_COUNT; id++)
		if (id <= COLUMN_TOUCHED ? !json_object_get(json_object_get(chunk, "unmeasured"),
							    columns[id].name)
					 : json_object_get(json_object_get(chunk, "measured"),
							   columns[id].name) != NULL)
			profile->measured |= COLUMN_BIT(id);
	for (size_t id = 0; id < COUNTER_COUNT; id++)
		profile->counters[id] = (uint64_t)fact_integer(chunk, counters[id].name);
	json_array_foreach(json_object_get(chunk, "rows"), index, in)
		add_row(profile, in);
	json_array_foreach(json_object_get(chunk, "heaps"), index, in)
		add_heap(profile, in);
	json_array_foreach(json_object_get(chunk, "steps"), index, in)
		add_step(profile, in);
	json_array_foreach(json_object_get(chunk, "requests"), index, in)
		add_request(profile, in);
	json_array_foreach(json_object_get(chunk, "openings"), index, in)
		add_openings(profile, in);
	json_array_foreach(json_object_get(chunk, "events"), index, in)
		vec_push(&profile->events, (struct event){ fact_integer(in, "time_ns"),
							   (enum event_kind)small(in, "kind"),
							   small(in, "pid"), small(in, "value") });
	json_array_foreach(json_object_get(chunk, "memory"), index, in) {
		struct memory_point point = { fact_integer(in, "time_ns"),
					      add_process(profile, in),
					      (uint64_t)fact_integer(in, "rss_bytes"),
					      (uint64_t)fact_integer(in, "max_rss_bytes"),
					      (uint64_t)fact_integer(in, "heap_bytes"),
					      (uint64_t)fact_integer(in, "max_heap_bytes"),
					      (uint64_t)fact_integer(in, "pss_bytes"),
					      (uint64_t)fact_integer(in, "max_pss_bytes") };

		vec_push(&profile->memory, point);
	}
}

int main(void)
{
	json_t *description = json_loadf(stdin, 0, NULL), *chunk;
	AUTO(profile_deinit) struct profile whole;
	AUTO(recording_release)
	struct recording *recording =
		recording_adopt(json_incref(json_object_get(description, "recording")));
	struct answer answer = { .whole = &whole, .recording = recording };
	size_t index;

	profile_init(&whole);
	if (!recording->json)
		return EXIT_FAILURE;
	saved_begin(stdout);
	json_array_foreach(json_object_get(description, "chunks"), index, chunk) {
		AUTO(buffer_deinit) struct buffer bytes = { 0 };
		AUTO(profile_deinit) struct profile piece;

		profile_init(&piece);
		fill(&piece, chunk);
		chunk_encode(&piece, &bytes);
		saved_add_chunk(stdout, profile_extent(&piece), bytes.data, bytes.len);
		profile_merge(&whole, &piece);
	}
	saved_end(stdout, &answer);
	json_decref(description);
	return EXIT_SUCCESS;
}
