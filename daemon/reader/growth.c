#include "daemon/reader/growth.h"

#include "common/base/clock.h"

#include <string.h>
#include <xxhash.h>

#define PERIOD_NS (5 * NS_PER_S)
#define LEAST_BYTES (INT64_C(1) << 20)
#define MOST_LINES 4096

struct grown_line {
	char *name, *file;
	int32_t first_line, line;
	int64_t older_bytes[GROWTH_COUNT], newer_bytes[GROWTH_COUNT];
};

static void line_destroy(struct grown_line *line)
{
	free(line->name);
	free(line->file);
	free(line);
}

void growth_init(struct growth *growth, int64_t time_ns)
{
	*growth = (struct growth){ .older_ns = time_ns, .newer_ns = time_ns };
}

void growth_deinit(struct growth *growth)
{
	MAP_EACH(slot, &growth->lines)
		line_destroy(slot->value);
	map_deinit(&growth->lines);
}

/* With --native the leaf is in an allocator, so this finds the line of Python above it. */
static const struct frame *python_frame(const struct profile *chunk, uint32_t id)
{
	for (;;) {
		const struct stack *stack = profile_stack(chunk, id);
		const struct frame *frame = profile_frame(chunk, stack->frame);
		const struct function *function = profile_function(chunk, frame->function);

		if ((function->file && !function->library) || stack->caller == NO_CALLER)
			return frame;
		id = stack->caller;
	}
}

void growth_add_row(struct growth *growth, const struct profile *chunk, const struct row *row)
{
	int64_t heap_bytes = (int64_t)(row->values[COLUMN_ALLOC] - row->values[COLUMN_FREED]);

	if (!heap_bytes && !row->values[COLUMN_TOUCHED])
		return;
	const struct frame *frame = python_frame(chunk, row->stack);
	const struct function *function = profile_function(chunk, frame->function);
	const char *name = profile_string(chunk, function->name);
	const char *file = profile_string(chunk, function->file), *home = *file ? file : name;
	uint64_t key = XXH3_64bits_withSeed(home, strlen(home), (uint32_t)frame->line) | 1;
	struct grown_line *line = map_get(&growth->lines, key);

	if (!line && growth->lines.len == MOST_LINES)
		return;
	if (!line) {
		line = xmemdup(&(struct grown_line){ xstrdup(name), xstrdup(file),
						     function->first_line, .line = frame->line },
			       sizeof(*line));
		map_put(&growth->lines, key, line);
	}
	line->newer_bytes[GROWTH_OF_HEAP] += heap_bytes;
	line->newer_bytes[GROWTH_OF_TOUCHED] += (int64_t)row->values[COLUMN_TOUCHED];
}

void growth_age(struct growth *growth, int64_t time_ns)
{
	struct map kept = { 0 };

	if (llabs(time_ns - growth->newer_ns) < PERIOD_NS)
		return;
	MAP_EACH(slot, &growth->lines) {
		struct grown_line *line = slot->value;

		memcpy(line->older_bytes, line->newer_bytes, sizeof(line->older_bytes));
		memset(line->newer_bytes, 0, sizeof(line->newer_bytes));
		if (line->older_bytes[GROWTH_OF_HEAP] || line->older_bytes[GROWTH_OF_TOUCHED])
			map_put(&kept, slot->key, line);
		else
			line_destroy(line);
	}
	map_deinit(&growth->lines);
	*growth = (struct growth){ kept, growth->newer_ns, time_ns };
}

struct ranked_line {
	const struct grown_line *line;
	int64_t bytes;
};

static int largest_first(const void *a_pointer, const void *b_pointer)
{
	const struct ranked_line *a = a_pointer, *b = b_pointer;

	return COMPARE(b->bytes, a->bytes);
}

static uint32_t add_stack(struct profile *chunk, const struct grown_line *line)
{
	struct function function = { profile_add_string(chunk, line->name),
				     profile_add_string(chunk, line->file),
				     .first_line = line->first_line };
	struct frame frame = { profile_add_function(chunk, function), line->line,
			       .offset = NO_OFFSET };

	return profile_add_stack(chunk, NO_CALLER, profile_add_frame(chunk, frame));
}

void growth_write(const struct growth *growth, struct tally *tally, struct death *death)
{
	const struct heap_state *heap = profile_find_heap(&tally->chunk, death->process);
	VEC(struct ranked_line) ranked = { 0 };

	if (!heap && !(tally->measured & COLUMN_BIT(COLUMN_TOUCHED)))
		return;
	death->growth = heap ? GROWTH_OF_HEAP : GROWTH_OF_TOUCHED;
	death->growth_ns =
		MAX(death->time_ns - MAX(growth->older_ns, heap ? heap->since_ns : 0), 0);
	MAP_EACH(slot, &growth->lines) {
		const struct grown_line *line = slot->value;
		int64_t bytes = line->older_bytes[death->growth] + line->newer_bytes[death->growth];

		if (bytes >= LEAST_BYTES)
			vec_push(&ranked, (struct ranked_line){ line, bytes });
	}
	if (ranked.len)
		qsort(ranked.items, ranked.len, sizeof(*ranked.items), largest_first);
	for (size_t i = 0; i < MIN(ranked.len, DEATH_MAX_LINES); i++)
		death->lines[death->line_count++] =
			(struct death_line){ add_stack(&tally->chunk, ranked.items[i].line),
					     (uint64_t)ranked.items[i].bytes };
	vec_deinit(&ranked);
}
