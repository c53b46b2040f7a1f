#include "cli/query/leaks.h"

#include "common/base/clock.h"
#include "common/base/text.h"

/* A program may drop what it has kept as it ends. That late, a fall does not undo a steady rise. */
#define SHUTDOWN_NS NS_PER_S
#define STEADY_RISES_PER_FALL 4
/* Steady growth has its centre at half of a process's life, and a cache's lies below this. */
#define START_UP_BELOW 0.3
/* A shorter life is all start-up, and one in fewer chunks does not show when it grew. */
#define START_UP_NS NS_PER_S
#define COURSE_NEEDS_CHUNKS 3
#define NO_LINE UINT32_MAX

struct leak_slot {
	struct span span;
	int64_t recorded_ns;
	VEC(struct flow) cells; /* by line; those past the end are zero */
	struct map stacks;	/* as leak_stacks_add keeps it */
};

/* A line in one process or, with NO_LINE, the process itself, until an exit would be known. */
struct entry {
	struct span chunk;
	int64_t recorded_ns;
	uint32_t line, life;
	struct span lived; /* the part of the chunk in which the process was sampled */
	struct flow flow;
	double import_bytes; /* the part of its growth that came during an import */
	double result_bytes; /* the part that a pool received from its workers */
	VEC(struct stack_flow) stacks;
};

struct life {
	int32_t pid;
	struct span judged;
	size_t chunks;
};

/* What one line gained in one process. `byte_ns` is the sum of each gain times its age. */
struct gain {
	uint32_t line, life;
	double bytes, byte_ns, import_bytes, result_bytes;
	size_t rises, falls;
};

struct leak_history {
	struct intern names, line_keys, life_keys, gain_keys;
	VEC(struct leak) lines;
	VEC(struct life) lives;
	VEC(struct gain) gains;
	VEC(struct leak_slot) slots;
	VEC(struct entry) pending;
	VEC(struct event) exits;
};

static const char *keep_name(struct leak_history *history, const char *name)
{
	return intern_get(&history->names, intern_add(&history->names, name, strlen(name)));
}

/* What native code allocates belongs to the Python line that called it. */
static struct leak leaf_of(const struct profile *profile, uint32_t stack)
{
	const struct function *function;
	const struct frame *frame;

	do {
		frame = profile_frame(profile, profile_stack(profile, stack)->frame);
		function = profile_function(profile, frame->function);
		stack = profile_stack(profile, stack)->caller;
	} while (function->library && stack != NO_CALLER);

	return (struct leak){ .file = profile_string(profile, function->file),
			      .function = profile_string(profile, function->name),
			      .line = frame->line };
}

static uint32_t add_line(struct leak_history *history, struct leak line)
{
	line.file = keep_name(history, line.file);
	line.function = keep_name(history, line.function);
	const int64_t key[] = { (intptr_t)line.file, *line.file ? 0 : (intptr_t)line.function,
				line.line };
	uint32_t id = intern_add(&history->line_keys, key, sizeof(key));

	if (id == history->lines.len)
		vec_push(&history->lines, line);
	return id;
}

static struct entry entry_for(struct leak_history *history, const struct profile *chunk,
			      uint32_t owner)
{
	const struct process *process = profile_process(chunk, owner);
	const struct heap_state *heap = profile_find_heap(chunk, owner);
	const int64_t key[] = { process->pid, process->start_ns, heap ? heap->since_ns : 0 };
	struct span extent = profile_extent(chunk);
	struct entry entry = { extent, profile_duration_ns(chunk), NO_LINE,
			       intern_add(&history->life_keys, key, sizeof(key)), .lived = extent };

	if (entry.life == history->lives.len)
		vec_push(&history->lives, (struct life){ .pid = process->pid });
	if (heap) {
		entry.lived.start_ns = CLAMP(heap->since_ns, extent.start_ns, extent.end_ns);
		entry.lived.end_ns = CLAMP(heap->time_ns, entry.lived.start_ns, extent.end_ns);
	}
	return entry;
}

static int64_t middle_of(struct span span)
{
	return span.start_ns + (span.end_ns - span.start_ns) / 2;
}

static struct flow *cell_of(struct leak_slot *slot, uint32_t line)
{
	while (slot->cells.len <= line)
		vec_push(&slot->cells, (struct flow){ 0 });
	return &slot->cells.items[line];
}

static void slot_deinit(struct leak_slot *slot)
{
	vec_deinit(&slot->cells);
	map_deinit_and_free(&slot->stacks);
}

/* Makes room for one slot more, by joining the two neighbours that are shortest together. */
static void join_slots(struct leak_history *history)
{
	struct leak_slot *end = history->slots.items + history->slots.len,
			 *best = history->slots.items;

	for (struct leak_slot *slot = best; slot + 1 < end; slot++)
		if (slot[0].recorded_ns + slot[1].recorded_ns <
		    best[0].recorded_ns + best[1].recorded_ns)
			best = slot;
	for (uint32_t line = 0; line < best[1].cells.len; line++)
		flow_add(cell_of(best, line), &best[1].cells.items[line]);
	MAP_EACH(stack, &best[1].stacks)
		leak_stacks_add(&best->stacks, stack->value);
	best->span.end_ns = best[1].span.end_ns;
	best->recorded_ns += best[1].recorded_ns;
	slot_deinit(best + 1);
	memmove(best + 1, best + 2, (size_t)(end - best - 2) * sizeof(*best));
	history->slots.len--;
}

/* The slot that holds the middle of the entry's chunk, which is made if need be. */
static struct leak_slot *slot_for(struct leak_history *history, const struct entry *entry)
{
	struct leak_slot slot = { .span = entry->chunk };
	int64_t middle_ns = middle_of(entry->chunk);
	size_t at = history->slots.len;

	while (at && history->slots.items[at - 1].span.start_ns > middle_ns)
		at--;
	if (at && middle_ns < history->slots.items[at - 1].span.end_ns)
		return &history->slots.items[at - 1];
	if (history->slots.len == TREND_SLOTS_MAX) {
		join_slots(history);
		return slot_for(history, entry);
	}
	// Chunks of other hosts and users overlap, and their time counts once.
	if (at)
		slot.span.start_ns =
			MAX(slot.span.start_ns, history->slots.items[at - 1].span.end_ns);
	if (at < history->slots.len)
		slot.span.end_ns = MIN(slot.span.end_ns, history->slots.items[at].span.start_ns);
	slot.recorded_ns = MIN(entry->recorded_ns, slot.span.end_ns - slot.span.start_ns);
	vec_push(&history->slots, slot);
	memmove(history->slots.items + at + 1, history->slots.items + at,
		(history->slots.len - 1 - at) * sizeof(slot));
	history->slots.items[at] = slot;
	return &history->slots.items[at];
}

static bool in_shutdown(const struct leak_history *history, const struct entry *entry)
{
	VEC_EACH(exit, &history->exits)
		if (exit->pid == history->lives.items[entry->life].pid &&
		    exit->time_ns >= entry->chunk.start_ns - SHUTDOWN_NS &&
		    exit->time_ns - SHUTDOWN_NS < entry->chunk.end_ns)
			return true;
	return false;
}

static void book(struct leak_history *history, const struct entry *entry)
{
	struct leak_slot *slot = slot_for(history, entry);
	struct life *life = &history->lives.items[entry->life];
	double bytes = flow_growth(&entry->flow);

	if (!life->judged.end_ns)
		life->judged = entry->lived;
	life->judged.end_ns = MAX(life->judged.end_ns, entry->lived.end_ns);
	if (entry->line == NO_LINE) {
		life->chunks++;
		return;
	}
	const uint32_t key[] = { entry->line, entry->life };
	uint32_t id = intern_add(&history->gain_keys, key, sizeof(key));

	if (id == history->gains.len)
		vec_push(&history->gains,
			 (struct gain){ .line = entry->line, .life = entry->life });
	struct gain *gain = &history->gains.items[id];

	if (bytes < 0 && gain->rises >= STEADY_RISES_PER_FALL * (gain->falls + 1) &&
	    in_shutdown(history, entry))
		return;
	gain->rises += bytes > 0;
	gain->falls += bytes < 0;
	gain->bytes += bytes;
	gain->import_bytes += entry->import_bytes;
	gain->result_bytes += entry->result_bytes;
	gain->byte_ns += bytes * (double)(middle_of(entry->lived) - life->judged.start_ns);
	flow_add(cell_of(slot, entry->line), &entry->flow);
	VEC_EACH(stack, &entry->stacks)
		leak_stacks_add(&slot->stacks, stack);
}

/* Books the entries that no exit at `now_ns` or later can concern. */
static void settle(struct leak_history *history, int64_t now_ns)
{
	size_t waiting = 0;

	VEC_EACH(entry, &history->pending) {
		if (entry->chunk.end_ns < now_ns - SHUTDOWN_NS) {
			book(history, entry);
			vec_deinit(&entry->stacks);
		} else {
			history->pending.items[waiting++] = *entry;
		}
	}
	history->pending.len = waiting;
	for (size_t i = history->exits.len; i-- > 0;)
		if (!waiting || history->exits.items[i].time_ns <
					history->pending.items->chunk.start_ns - SHUTDOWN_NS)
			vec_swap_remove(&history->exits, i);
}

static bool is_import(struct leak frame)
{
	return text_starts_with(frame.file, "<frozen importlib.");
}

/* A pool of processes unpickles what its workers return in a thread of its own. */
static bool receives_results(struct leak frame)
{
	if (text_ends_with(frame.file, "/multiprocessing/pool.py"))
		return text_ends_with(frame.function, "_handle_results");
	return text_ends_with(frame.file, "/concurrent/futures/process.py") &&
	       (text_ends_with(frame.function, "wait_result_broken_or_wakeup") ||
		text_equal(frame.function, "_queue_management_worker"));
}

/* For each stack, whether any of its frames fits. The caller frees it. */
static bool *find_stacks(const struct profile *chunk, bool (*fits)(struct leak frame))
{
	bool *found = xcalloc(intern_count(&chunk->stacks), sizeof(*found));

	for (uint32_t id = 0; id < intern_count(&chunk->stacks); id++) {
		uint32_t caller = profile_stack(chunk, id)->caller;

		found[id] = (caller != NO_CALLER && found[caller]) || fits(leaf_of(chunk, id));
	}
	return found;
}

static void add_chunk(struct leaks *leaks, const struct profile *chunk)
{
	struct leak_history *history = leaks->history;
	uint32_t count = intern_count(&chunk->processes);
	AUTO(mem_release) struct entry *entries = xcalloc(count, sizeof(*entries));
	AUTO(mem_release) bool *importing = find_stacks(chunk, is_import);
	AUTO(mem_release) bool *receiving = find_stacks(chunk, receives_results);
	AUTO(mem_release)
	uint64_t *stack_keys = leaks->wants_stacks ? leak_stacks_keys(chunk) : NULL;
	AUTO(intern_deinit) struct intern keys = { 0 };

	for (uint32_t id = 0; id < count; id++) {
		entries[id] = entry_for(history, chunk, id);
		// One without a pid stands for those of a fleet whose heaps began at one time.
		if (!chunk->heaps.len || profile_find_heap(chunk, id) ||
		    !profile_process(chunk, id)->pid)
			vec_push(&history->pending, entries[id]);
	}
	size_t first = history->pending.len;

	VEC_EACH(row, &chunk->rows) {
		struct flow flow = { (double)row->values[COLUMN_ALLOC],
				     (double)row->values[COLUMN_FREED],
				     (double)row->values[COLUMN_ALLOC_SAMPLES],
				     (double)row->values[COLUMN_FREED_SAMPLES] };
		struct leak leaf = leaf_of(chunk, row->stack);

		if ((flow.alloc_bytes == 0 && flow.freed_bytes == 0) ||
		    (!*leaf.file && text_equal(leaf.function, FRAME_HIDDEN)))
			continue;
		const uint32_t key[] = { profile_thread(chunk, row->thread)->process,
					 add_line(history, leaf) };
		size_t at = first + intern_add(&keys, key, sizeof(key));

		if (at == history->pending.len)
			vec_push(&history->pending, entries[key[0]]);
		struct entry *entry = &history->pending.items[at];

		entry->line = key[1];
		entry->import_bytes += importing[row->stack] ? flow_growth(&flow) : 0;
		entry->result_bytes += receiving[row->stack] ? flow_growth(&flow) : 0;
		flow_add(&entry->flow, &flow);
		if (stack_keys)
			vec_push(&entry->stacks,
				 (struct stack_flow){ stack_keys[row->stack], key[1], flow });
	}
}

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
	settle(leaks->history, profile_extent(chunk).start_ns);
	VEC_EACH(event, &chunk->events)
		if (event->kind == EVENT_EXIT && event->time_ns > 0)
			vec_push(&leaks->history->exits, *event);
	if ((chunk->measured & COLUMNS_LEAKS) != COLUMNS_LEAKS || !profile_duration_ns(chunk))
		return;
	if (!leaks->filter || filter_is_empty(leaks->filter)) {
		add_chunk(leaks, chunk);
		return;
	}
	AUTO(profile_deinit) struct profile filtered;
	struct filter filter = leaks_filter(leaks->filter);

	profile_init(&filtered);
	filter_apply(&filter, chunk, &filtered);
	add_chunk(leaks, &filtered);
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
		const struct life *life = &history->lives.items[gain->life];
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
	settle(history, INT64_MAX);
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
	struct leak line = leaf_of(profile, stack);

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
	if (!history)
		return;
	VEC_EACH(slot, &history->slots)
		slot_deinit(slot);
	VEC_EACH(entry, &history->pending)
		vec_deinit(&entry->stacks);
	intern_deinit(&history->names);
	intern_deinit(&history->line_keys);
	intern_deinit(&history->life_keys);
	intern_deinit(&history->gain_keys);
	vec_deinit(&history->lines);
	vec_deinit(&history->lives);
	vec_deinit(&history->gains);
	vec_deinit(&history->slots);
	vec_deinit(&history->pending);
	vec_deinit(&history->exits);
	free(history);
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
	struct leak leaf = leaf_of(profile, stack);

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
