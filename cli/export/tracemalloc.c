/*
 * The live heap as a pickle that calls tracemalloc.Snapshot(traces, limit). A trace is one block,
 * so a row becomes as many traces as it has blocks, each a one-byte copy of the one before.
 */
#include "cli/export/export.h"
#include "common/base/log.h"

#include <endian.h>

/* tracemalloc takes seconds for each million, and profctl could not read many more. */
#define TRACES_MAX 50000000
/* From this CPython 3.x, a trace also has the depth before tracemalloc cut it. */
#define DEPTH_SINCE_MINOR 9

struct writer {
	FILE *out;
	const struct profile *profile;
	bool with_depth;
	uint64_t blocks_per_trace;
	uint32_t *frame_memos; /* plus one */
	uint32_t memo_count, deepest;
};

static void put_word(FILE *out, char opcode, uint32_t value)
{
	uint32_t little = htole32(value);

	fputc(opcode, out);
	fwrite(&little, sizeof(little), 1, out);
}

static void put_size(FILE *out, uint64_t bytes)
{
	uint64_t little = htole64(MIN(bytes, INT64_MAX));

	fputs("\x8a\x08", out);
	fwrite(&little, sizeof(little), 1, out);
}

static void put_frame(struct writer *writer, uint32_t id)
{
	const struct frame *frame = profile_frame(writer->profile, id);
	const struct function *function = profile_function(writer->profile, frame->function);
	uint32_t name = function_home(function) ?: function->name;

	if (writer->frame_memos[id]) {
		put_word(writer->out, 'j', writer->frame_memos[id] - 1);
		return;
	}
	// tracemalloc prints file names as they are, so they are made safe for that here.
	AUTO(mem_release) char *file = text_printable(profile_string(writer->profile, name));

	put_word(writer->out, 'X', (uint32_t)strlen(file));
	fputs(file, writer->out);
	put_word(writer->out, 'J', (uint32_t)frame->line);
	fputc(0x86, writer->out);
	put_word(writer->out, 'r', writer->memo_count++);
	writer->frame_memos[id] = writer->memo_count;
}

static bool is_native(const struct profile *profile, uint32_t frame)
{
	return profile_function(profile, profile_frame(profile, frame)->function)->library;
}

/* Innermost first, and like tracemalloc's own, without native frames if there are any others. */
static void put_trace(struct writer *writer, uint32_t leaf, uint64_t bytes, uint64_t count)
{
	uint32_t depth = 0;

	if (!count)
		return;
	fputc('(', writer->out);
	put_word(writer->out, 'J', 0);
	put_size(writer->out, bytes);
	fputc('(', writer->out);
	for (uint32_t id = leaf; id != NO_CALLER;) {
		const struct stack *stack = profile_stack(writer->profile, id);

		id = stack->caller;
		if (!is_native(writer->profile, stack->frame) || (!depth && id == NO_CALLER)) {
			put_frame(writer, stack->frame);
			depth++;
		}
	}
	fputc('t', writer->out);
	if (writer->with_depth)
		put_word(writer->out, 'J', depth);
	fputc('t', writer->out);
	while (--count)
		fputc('2', writer->out);
	writer->deepest = MAX(writer->deepest, depth);
}

static void put_row(struct writer *writer, const struct table_row *row)
{
	uint64_t bytes = row->sums.own[COLUMN_LIVE];
	uint64_t count = MAX(row->sums.own[COLUMN_LIVE_COUNT] / writer->blocks_per_trace, 1);

	if (!bytes && !row->sums.own[COLUMN_LIVE_COUNT])
		return;
	put_trace(writer, row->stack, bytes / count + 1, bytes % count);
	put_trace(writer, row->stack, bytes / count, count - bytes % count);
}

bool tracemalloc_parse_version(const char *text, int *out_minor, struct error *err)
{
	const char *digits = text + (text_starts_with(text, "python") ? strlen("python") : 0);
	char *end;
	long minor = text_starts_with(digits, "3.") ? strtol(digits + 2, &end, 10) : 0;

	if (minor < 4 || minor > 99 || (*end && !strchr(".tabr+", *end)))
		return fail(err, ERR_USAGE, "\"%s\" is not a version of Python 3, such as 3.12",
			    text);
	*out_minor = (int)minor;
	return true;
}

bool tracemalloc_render(FILE *out, const struct export_job *job, struct error *err)
{
	const struct answer *answer = job->answer;
	AUTO(table_deinit) struct table table;
	AUTO(mem_release)
	uint32_t *memos = xcalloc(intern_count(&answer->profile->frames), sizeof(*memos));
	struct writer writer = { out, answer->profile, .frame_memos = memos, .deepest = 1 };
	int minor = job->python_minor;

	(void)err;
	if (!minor && !tracemalloc_parse_version(answer->recording->python, &minor, NULL))
		minor = DEPTH_SINCE_MINOR;
	table_init(&table, answer->profile, BY_STACK);
	uint64_t blocks = 0;

	VEC_EACH(row, &table.rows)
		blocks += MIN(row->sums.own[COLUMN_LIVE_COUNT], UINT64_MAX - blocks);
	writer.with_depth = minor >= DEPTH_SINCE_MINOR;
	writer.blocks_per_trace = blocks / TRACES_MAX + 1;
	fputs("\x80\x02"
	      "ctracemalloc\nSnapshot\n](",
	      out);
	VEC_EACH(row, &table.rows)
		put_row(&writer, row);
	fputc('e', out);
	put_word(out, 'J', writer.deepest);
	fputs("\x86R.", out);
	if (writer.blocks_per_trace > 1)
		log_line("there are too many blocks: each trace stands for %ju, and their sizes "
			 "add up",
			 (uintmax_t)writer.blocks_per_trace);
	if (!writer.memo_count)
		log_line("the snapshot is empty: no sampled block was live at the end. Choose an "
			 "earlier moment with --until");
	return true;
}
