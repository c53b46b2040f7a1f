#include "cli/query/leak_history.h"

#include "cli/query/table.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* A program may drop what it has kept as it ends. That late, a fall does not undo a steady rise. */
#define SHUTDOWN_NS NS_PER_S
#define STEADY_RISES_PER_FALL 4

static const char *keep_name(struct leak_history *history, const char *name)
{
	return intern_get(&history->names, intern_add(&history->names, name, strlen(name)));
}

struct leak leak_line_of(const struct profile *profile, uint32_t stack)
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

static struct leak_entry entry_for(struct leak_history *history, const struct profile *chunk,
				   uint32_t owner)
{
	const struct process *process = profile_process(chunk, owner);
	const struct heap_state *heap = profile_find_heap(chunk, owner);
	const int64_t key[] = { process->pid, process->start_ns, heap ? heap->since_ns : 0 };
	struct span extent = profile_extent(chunk);
	struct leak_entry entry = { extent, profile_duration_ns(chunk), NO_LINE,
				    intern_add(&history->life_keys, key, sizeof(key)),
				    .lived = extent };

	if (entry.life == history->lives.len)
		vec_push(&history->lives, (struct leak_life){ .pid = process->pid });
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
static struct leak_slot *slot_for(struct leak_history *history, const struct leak_entry *entry)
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

static bool in_shutdown(const struct leak_history *history, const struct leak_entry *entry)
{
	VEC_EACH(exit, &history->exits)
		if (exit->pid == history->lives.items[entry->life].pid &&
		    exit->time_ns >= entry->chunk.start_ns - SHUTDOWN_NS &&
		    exit->time_ns - SHUTDOWN_NS < entry->chunk.end_ns)
			return true;
	return false;
}

static void book(struct leak_history *history, const struct leak_entry *entry)
{
	struct leak_slot *slot = slot_for(history, entry);
	struct leak_life *life = &history->lives.items[entry->life];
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
			 (struct leak_gain){ .line = entry->line, .life = entry->life });
	struct leak_gain *gain = &history->gains.items[id];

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

void leak_history_settle(struct leak_history *history, int64_t now_ns)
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

		found[id] = (caller != NO_CALLER && found[caller]) || fits(leak_line_of(chunk, id));
	}
	return found;
}

void leak_history_add(struct leak_history *history, const struct profile *chunk, bool wants_stacks)
{
	uint32_t count = intern_count(&chunk->processes);
	AUTO(mem_release) struct leak_entry *entries = xcalloc(count, sizeof(*entries));
	AUTO(mem_release) bool *importing = find_stacks(chunk, is_import);
	AUTO(mem_release) bool *receiving = find_stacks(chunk, receives_results);
	AUTO(mem_release)
	uint64_t *stack_keys = wants_stacks ? leak_stacks_keys(chunk) : NULL;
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
		struct leak leaf = leak_line_of(chunk, row->stack);

		if ((flow.alloc_bytes == 0 && flow.freed_bytes == 0) ||
		    (!*leaf.file && text_equal(leaf.function, FRAME_HIDDEN)))
			continue;
		const uint32_t key[] = { profile_thread(chunk, row->thread)->process,
					 add_line(history, leaf) };
		size_t at = first + intern_add(&keys, key, sizeof(key));

		if (at == history->pending.len)
			vec_push(&history->pending, entries[key[0]]);
		struct leak_entry *entry = &history->pending.items[at];

		entry->line = key[1];
		entry->import_bytes += importing[row->stack] ? flow_growth(&flow) : 0;
		entry->result_bytes += receiving[row->stack] ? flow_growth(&flow) : 0;
		flow_add(&entry->flow, &flow);
		if (stack_keys)
			vec_push(&entry->stacks,
				 (struct stack_flow){ stack_keys[row->stack], key[1], flow });
	}
}

void leak_history_destroy(struct leak_history *history)
{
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
