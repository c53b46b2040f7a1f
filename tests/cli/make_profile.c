/*
 * Writes the .profd file that a JSON description on standard input asks for, so that tests know
 * every number in it. profiles.py makes the description. In its strings a character is a byte.
 */
#include "cli/export/export.h"
#include "cli/query/facts.h"
#include "common/profile/chunk.h"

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
		frame.function = profile_add_function(profile, function);
		frame.opcode = add_text(profile, in, "opcode");
		stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
	}
	return stack;
}

static void add_row(struct profile *profile, const json_t *in)
{
	struct thread thread = { add_process(profile, in), .tid = small(in, "tid") };

	thread.name = add_text(profile, in, "thread");
	struct row *row = profile_add_row(profile, add_stack(profile, json_object_get(in, "stack")),
					  profile_add_thread(profile, thread));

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
		if (!json_object_get(json_object_get(chunk, "unmeasured"), columns[id].name))
			profile->measured |= COLUMN_BIT(id);
	for (size_t id = 0; id < COUNTER_COUNT; id++)
		profile->counters[id] = (uint64_t)fact_integer(chunk, counters[id].name);
	json_array_foreach(json_object_get(chunk, "rows"), index, in)
		add_row(profile, in);
	json_array_foreach(json_object_get(chunk, "memory"), index, in) {
		struct memory_point point = { fact_integer(in, "time_ns"), add_process(profile, in),
					      (uint64_t)fact_integer(in, "rss_bytes"),
					      (uint64_t)fact_integer(in, "max_rss_bytes") };

		vec_push(&profile->memory, point);
	}
}

int main(void)
{
	json_t *description = json_loadf(stdin, 0, NULL), *chunk;
	AUTO(profile_deinit) struct profile whole;
	struct answer answer = { .whole = &whole,
				 .recording = json_object_get(description, "recording") };
	size_t index;

	profile_init(&whole);
	if (!answer.recording)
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
