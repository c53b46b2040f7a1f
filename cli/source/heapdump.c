#include "cli/source/heapdump.h"

#include "cli/source/pickle.h"
#include "common/base/buffer.h"

#include <stdio.h>

#define FILE_NAME_MAX_BYTES 4096
/* No address space holds more, and sums of so much cannot overflow. */
#define HEAP_MAX_BYTES (UINT64_C(1) << 57)

/* A trace is (domain, size, frames), and since CPython 3.9 also the depth before the cut. */
enum {
	TRACE_SIZE = 1,
	TRACE_FRAMES,
	TRACE_DEPTH
};

struct reader {
	const struct pickle *pickle;
	struct profile *profile;
	/* Ids plus one, as a pickle can use one text or tuple any number of times. */
	uint32_t *files, *stacks;
};

static bool is_instance(const struct pickle *pickle, struct pickle_value value, const char *name)
{
	struct pickle_items parts = pickle_items(pickle, value);

	if (value.kind != PICKLE_OBJECT || parts.items[0].kind != PICKLE_CLASS)
		return false;
	struct pickle_items names = pickle_items(pickle, parts.items[0]);

	return pickle_text_is(pickle, names.items[0], "tracemalloc") &&
	       pickle_text_is(pickle, names.items[1], name);
}

/* The constructor's first argument, or else the attribute. */
static struct pickle_value content_of(const struct pickle *pickle, struct pickle_value object,
				      const char *attribute)
{
	struct pickle_items parts = pickle_items(pickle, object);
	struct pickle_items arguments = pickle_items(pickle, parts.items[1]);
	struct pickle_items state = pickle_items(pickle, parts.items[parts.len - 1]);

	if (arguments.len)
		return arguments.items[0];
	for (size_t i = 0; i + 1 < state.len; i += 2)
		if (pickle_text_is(pickle, state.items[i], attribute))
			return state.items[i + 1];
	return (struct pickle_value){ .kind = PICKLE_NONE };
}

static bool find_traces(const struct pickle *pickle, struct pickle_items *out, struct error *err)
{
	if (!is_instance(pickle, pickle->root, "Snapshot"))
		return fail(err, ERR_INVALID,
			    "this pickle holds no tracemalloc snapshot; nothing in it was run");
	struct pickle_value traces = content_of(pickle, pickle->root, "traces");

	if (is_instance(pickle, traces, "_Traces"))
		traces = content_of(pickle, traces, "_traces");
	*out = pickle_items(pickle, traces);
	return traces.kind == PICKLE_LIST || traces.kind == PICKLE_TUPLE ||
	       fail(err, ERR_INVALID, "damaged: the snapshot has no list of traces");
}

/* Python holds an undecodable byte of a file name as a surrogate from U+DC80. */
static uint32_t add_file(struct reader *reader, struct pickle_value text)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };
	struct cursor rest = pickle_text(reader->pickle, text);
	uint32_t *known = &reader->files[text.number];

	if (*known)
		return *known - 1;
	while (rest.left && *rest.at && name.len < FILE_NAME_MAX_BYTES) {
		bool escaped = rest.left >= 3 && rest.at[0] == 0xed && (rest.at[1] & 0xfe) == 0xb2;
		const uint8_t *at = cursor_take(&rest, escaped ? 3 : 1);

		*(uint8_t *)buffer_extend(&name, 1) =
			(uint8_t)(escaped ? at[1] << 6 | (at[2] & 0x3f) : at[0]);
	}
	*known = profile_add_string(reader->profile, name.len ? name.data : "<unknown>") + 1;
	return *known - 1;
}

static bool add_frame(struct reader *reader, struct pickle_value value, uint32_t *out_frame)
{
	struct pickle_items pair = pickle_items(reader->pickle, value);
	char name[24];

	if (pair.len != 2 || pair.items[0].kind != PICKLE_TEXT ||
	    pair.items[1].kind > PICKLE_INTEGER)
		return false;
	// Code without a line has -1, as an unsigned number.
	int32_t line = pair.items[1].number < 0 || pair.items[1].number > INT32_MAX
			       ? 0
			       : (int32_t)pair.items[1].number;
	struct function function = { .file = add_file(reader, pair.items[0]), .first_line = line };

	snprintf(name, sizeof(name), "<line %d>", line);
	function.name = profile_add_string(reader->profile, name);
	*out_frame = profile_add_frame(
		reader->profile, (struct frame){ profile_add_function(reader->profile, function),
						 line, NO_OFFSET, 0 });
	return true;
}

/* The frames come innermost first. */
static bool add_stack(struct reader *reader, struct pickle_value value, uint32_t *out_stack)
{
	struct pickle_items frames = pickle_items(reader->pickle, value);
	struct profile *profile = reader->profile;
	uint32_t stack = NO_CALLER, frame;

	if (value.kind != PICKLE_TUPLE)
		return false;
	if (reader->stacks[value.number]) {
		*out_stack = reader->stacks[value.number] - 1;
		return true;
	}
	if (!frames.len || frames.len >= PROFILE_MAX_DEPTH)
		stack = profile_add_stack(
			profile, stack,
			profile_add_marker_frame(profile, frames.len ? FRAME_CUT : FRAME_UNKNOWN));
	for (size_t i = MIN(frames.len, PROFILE_MAX_DEPTH - 1); i-- > 0;) {
		if (!add_frame(reader, frames.items[i], &frame))
			return false;
		stack = profile_add_stack(profile, stack, frame);
	}
	reader->stacks[value.number] = stack + 1;
	*out_stack = stack;
	return true;
}

static bool add_trace(struct reader *reader, struct pickle_value value, uint32_t thread,
		      struct heapdump *dump)
{
	struct pickle_items trace = pickle_items(reader->pickle, value);
	uint32_t stack;

	if (trace.len <= TRACE_FRAMES || trace.items[TRACE_SIZE].kind != PICKLE_INTEGER ||
	    !add_stack(reader, trace.items[TRACE_FRAMES], &stack))
		return false;
	uint64_t bytes = (uint64_t)trace.items[TRACE_SIZE].number;
	size_t depth = pickle_items(reader->pickle, trace.items[TRACE_FRAMES]).len;
	struct row *row = profile_add_row(reader->profile, stack, thread);

	if (bytes > HEAP_MAX_BYTES - dump->bytes)
		return false;
	if (trace.len > TRACE_DEPTH && trace.items[TRACE_DEPTH].kind == PICKLE_INTEGER &&
	    trace.items[TRACE_DEPTH].number > (int64_t)depth)
		dump->cut_depth = MAX(dump->cut_depth, depth);
	row->values[COLUMN_LIVE] += bytes;
	row->values[COLUMN_LIVE_COUNT]++;
	dump->bytes += bytes;
	dump->blocks++;
	return true;
}

bool heapdump_read(const void *data, size_t bytes, struct profile *into, uint32_t thread,
		   struct heapdump *out, struct error *err)
{
	AUTO(pickle_deinit) struct pickle pickle = { 0 };
	struct heapdump dump = { 0 };
	struct pickle_items traces;

	if (!pickle_parse(&pickle, data, bytes, err))
		return wrap(err, "not a whole tracemalloc dump");
	if (!find_traces(&pickle, &traces, err))
		return false;
	AUTO(mem_release) uint32_t *files = xcalloc(pickle.texts.len, sizeof(*files));
	AUTO(mem_release) uint32_t *stacks = xcalloc(pickle.tuples.len, sizeof(*stacks));
	struct reader reader = { &pickle, into, files, stacks };

	for (size_t i = 0; i < traces.len; i++)
		if (!add_trace(&reader, traces.items[i], thread, &dump))
			return fail(err, ERR_INVALID,
				    "damaged: trace %zu is not a domain, a size and frames", i);
	*out = dump;
	return true;
}
