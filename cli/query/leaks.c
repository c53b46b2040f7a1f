#include "cli/query/leaks.h"

#include "common/base/clock.h"
#include "common/base/text.h"

/* Steady growth has its centre at half of a process's life, and a cache's lies below this. */
#define START_UP_BELOW 0.3
/* A shorter life is all start-up, and one in fewer chunks does not show when it grew. */
#define START_UP_NS NS_PER_S
#define COURSE_NEEDS_CHUNKS 3

struct filter leaks_filter(const struct filter *filter)
{
	struct filter copy = *filter;

	copy.keeps_library_stacks = true;
	return copy;
}

void leaks_add(struct leaks *leaks, const struct profile *chunk)
{
	if (!leaks->history)
		leaks->history = xcalloc(1, sizeof(*leaks->history));
	leak_history_settle(leaks->history, profile_extent(chunk).start_ns);
	VEC_EACH(event, &chunk->events)
		if (event->kind == EVENT_EXIT && event->time_ns > 0)
			vec_push(&leaks->history->exits, *event);
	if ((chunk->measured & COLUMNS_LEAKS) != COLUMNS_LEAKS || !profile_duration_ns(chunk))
		return;
	if (!leaks->filter || filter_is_empty(leaks->filter)) {
		leak_history_add(leaks->history, chunk, leaks->wants_stacks);
		return;
	}
	AUTO(profile_deinit) struct profile filtered;
	struct filter filter = leaks_filter(leaks->filter);

	profile_init(&filtered);
	filter_apply(&filter, chunk, &filtered);
	leak_history_add(leaks->history, &filtered, leaks->wants_stacks);
}

/*
 * Each new worker fills its caches again, and in sum they would seem to grow for ever. This judges
 * `line` together with those that `others` marks, which may be NULL.
 */
static bool grows_at_start_up(const struct leak_history *history, uint32_t line, const bool *others,
			      double judged_bytes)
{
	double bytes = 0, centre = 0;

	VEC_EACH(gain, &history->gains) {
		const struct leak_life *life = &history->lives.items[gain->life];
		int64_t life_ns = life->judged.end_ns - life->judged.start_ns;

		if ((gain->line != line && !(others && others[gain->line])) ||
		    life->judged.start_ns < history->slots.items->span.end_ns)
			continue;
		bytes += gain->bytes;
		if (life_ns >= START_UP_NS)
			centre += life->chunks < COURSE_NEEDS_CHUNKS
					  ? (gain->bytes - gain->import_bytes) / 2
					  : gain->byte_ns / (double)life_ns;
	}
	return bytes > judged_bytes / 2 && centre < START_UP_BELOW * bytes;
}

static bool holds_results(const struct leak_history *history, uint32_t line)
{
	double bytes = 0, result_bytes = 0;

	VEC_EACH(gain, &history->gains) {
		bytes += gain->line == line ? gain->bytes : 0;
		result_bytes += gain->line == line ? gain->result_bytes : 0;
	}
	return result_bytes > bytes / 2;
}

static struct trend judge_line(const struct leaks *leaks, uint32_t line, const int64_t *slot_ns)
{
	const struct leak_history *history = leaks->history;
	struct flow flows[TREND_SLOTS_MAX] = { 0 };

	for (size_t i = 0; i < history->slots.len; i++)
		if (line < history->slots.items[i].cells.len)
			flows[i] = history->slots.items[i].cells.items[line];
	struct trend trend = trend_judge(flows, slot_ns, history->slots.len);

	if (trend.kind <= TREND_UNSURE &&
	    grows_at_start_up(history, line, NULL, flow_growth(&trend.judged)))
		trend.kind = TREND_START_UP;
	if (trend.kind <= TREND_STOPPED && leaks->job_has_finished && holds_results(history, line))
		trend.kind = TREND_RESULTS;
	return trend;
}

/* A kept request was allocated on dozens of lines, each of which gets too few samples to tell. */
static struct trend judge_rest(const struct leak_history *history, const bool *is_rest,
			       const int64_t *slot_ns)
{
	struct flow flows[TREND_SLOTS_MAX] = { 0 };

	for (size_t i = 0; i < history->slots.len; i++)
		for (size_t line = 0; line < history->slots.items[i].cells.len; line++)
			if (is_rest[line])
				flow_add(&flows[i], &history->slots.items[i].cells.items[line]);
	struct trend trend = trend_judge(flows, slot_ns, history->slots.len);

	if (trend.kind <= TREND_UNSURE &&
	    grows_at_start_up(history, NO_LINE, is_rest, flow_growth(&trend.judged)))
		trend.kind = TREND_START_UP;
	return trend;
}

static int compare_lines(const void *a_pointer, const void *b_pointer)
{
	const struct leak *a = a_pointer, *b = b_pointer;

	if (a->trend.kind != b->trend.kind)
		return a->trend.kind < b->trend.kind ? -1 : 1;
	if (a->trend.bytes_per_s != b->trend.bytes_per_s)
		return a->trend.bytes_per_s > b->trend.bytes_per_s ? -1 : 1;
	return strcmp(a->file, b->file) ?: (a->line > b->line) - (a->line < b->line);
}

static void forget_judgement(struct leaks *leaks)
{
	VEC_EACH(line, &leaks->lines)
		vec_deinit(&line->stacks);
	leaks->lines.len = leaks->found = 0;
	leaks->judged_ns = 0;
}

void leaks_judge(struct leaks *leaks)
{
	struct leak_history *history = leaks->history;
	int64_t slot_ns[TREND_SLOTS_MAX] = { 0 };
	struct map stacks[TREND_SLOTS_MAX] = { 0 };

	if (!history)
		return;
	leak_history_settle(history, INT64_MAX);
	for (size_t i = 0; i < history->slots.len; i++) {
		slot_ns[i] = history->slots.items[i].recorded_ns;
		stacks[i] = history->slots.items[i].stacks;
	}
	size_t first = trend_first_judged(slot_ns, history->slots.len);
	AUTO(mem_release) bool *is_rest = xcalloc(history->lines.len + 1, sizeof(*is_rest));

	forget_judgement(leaks);
	for (size_t i = first; i < history->slots.len; i++)
		leaks->judged_ns += slot_ns[i];
	for (uint32_t id = 0; id < history->lines.len; id++) {
		struct leak line = history->lines.items[id];

		line.trend = judge_line(leaks, id, slot_ns);
		if (line.trend.kind == TREND_LEAK) {
			leak_stacks_judge(id, stacks, slot_ns, history->slots.len, &line.stacks);
			leaks->found++;
		}
		if (line.trend.kind != TREND_NONE)
			vec_push(&leaks->lines, line);
		is_rest[id] = line.trend.kind == TREND_UNSURE || line.trend.kind == TREND_STOPPED ||
			      line.trend.kind == TREND_NONE;
	}
	leaks->rest = judge_rest(history, is_rest, slot_ns);
	if (leaks->lines.len)
		qsort(leaks->lines.items, leaks->lines.len, sizeof(struct leak), compare_lines);
}

/* Only what was kept moves. The temporaries stay with the stack that made them. */
static void add_kept(struct trend *into, const struct trend *from, double sign)
{
	struct flow *intos[] = { &into->judged, &into->whole };
	const struct flow *froms[] = { &from->judged, &from->whole };

	into->bytes_per_s += sign * from->bytes_per_s;
	for (size_t i = 0; i < ARRAY_LEN(intos); i++) {
		intos[i]->alloc_bytes += sign * flow_growth(froms[i]);
		intos[i]->alloc_samples +=
			sign * (froms[i]->alloc_samples - froms[i]->freed_samples);
	}
}

/* Returns false if no leak has that stack. A line that has no other is no leak any more. */
static bool take_stack(struct leaks *leaks, uint64_t key, struct trend *out)
{
	VEC_EACH(line, &leaks->lines) {
		VEC_EACH(stack, &line->stacks) {
			if (stack->key != key)
				continue;
			*out = stack->trend;
			out->probability = line->trend.probability;
			add_kept(&line->trend, out, -1);
			line->recycled_bytes -= flow_growth(&out->whole);
			vec_swap_remove(&line->stacks, stack - line->stacks.items);
			leak_stacks_share_out(&line->stacks);
			if (!line->stacks.len) {
				vec_deinit(&line->stacks);
				vec_swap_remove(&leaks->lines, line - leaks->lines.items);
				leaks->found--;
			}
			return true;
		}
	}
	return false;
}

static struct leak *line_of_stack(struct leaks *leaks, const struct profile *profile,
				  uint32_t stack)
{
	struct leak line = leak_line_of(profile, stack);

	VEC_EACH(known, &leaks->lines)
		if (leak_owns(known, profile, stack))
			return known;
	line.trend.kind = TREND_NONE;
	vec_push(&leaks->lines, line);
	return &leaks->lines.items[leaks->lines.len - 1];
}

static struct leak_stack *stack_of_line(struct leak *line, uint64_t key)
{
	// A line that was no leak has not been split, so this stack stands for all of it.
	struct trend trend = line->stacks.len ? (struct trend){ 0 } : line->trend;

	VEC_EACH(stack, &line->stacks)
		if (stack->key == key)
			return stack;
	vec_push(&line->stacks, (struct leak_stack){ key, .trend = trend });
	return &line->stacks.items[line->stacks.len - 1];
}

void leaks_move(struct leaks *leaks, uint64_t key, const struct profile *profile, uint32_t to,
		uint64_t to_key)
{
	struct trend moved;

	if (!take_stack(leaks, key, &moved))
		return;
	struct leak *line = line_of_stack(leaks, profile, to);

	add_kept(&stack_of_line(line, to_key)->trend, &moved, 1);
	add_kept(&line->trend, &moved, 1);
	leak_stacks_share_out(&line->stacks);
	line->recycled_bytes += flow_growth(&moved.whole);
	line->trend.probability = MAX(line->trend.probability, moved.probability);
	leaks->found += line->trend.kind != TREND_LEAK;
	line->trend.kind = TREND_LEAK;
	qsort(leaks->lines.items, leaks->lines.len, sizeof(struct leak), compare_lines);
}

void leaks_deinit(struct leaks *leaks)
{
	struct leak_history *history = leaks->history;

	forget_judgement(leaks);
	vec_deinit(&leaks->lines);
	*leaks = (struct leaks){ .filter = leaks->filter };
	leak_history_destroy(history);
}

const struct leak *leaks_find(const struct leaks *leaks, const char *file, int32_t line)
{
	for (size_t i = 0; i < leaks->found && *file; i++)
		if (leaks->lines.items[i].line == line &&
		    text_equal(leaks->lines.items[i].file, file))
			return &leaks->lines.items[i];
	return NULL;
}

bool leak_owns(const struct leak *leak, const struct profile *profile, uint32_t stack)
{
	struct leak leaf = leak_line_of(profile, stack);

	return leaf.line == leak->line && text_equal(leaf.file, leak->file) &&
	       (*leaf.file || text_equal(leaf.function, leak->function));
}

int64_t leaks_step_ns(int64_t duration_ns)
{
	static const int64_t minutes[] = { 60, 10, 1 };

	for (size_t i = 0; i < ARRAY_LEN(minutes); i++)
		if (duration_ns / TREND_SLOTS_MAX >= minutes[i] * 60 * NS_PER_S)
			return minutes[i] * 60 * NS_PER_S;
	return 0;
}
