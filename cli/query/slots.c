#include "cli/query/slots.h"

#include "cli/query/footprint.h"
#include "common/base/clock.h"

#include <string.h>

#define DEFAULT_SLOTS_MAX 180
/* A process counts this long past the last chunk that gave its size. */
#define SILENCE_NS (3 * NS_PER_S)

int64_t slots_default_ns(int64_t duration_ns)
{
	static const int64_t minutes[] = { 1, 5, 15, 60, 360, 1440 };
	size_t at = 0;

	while (at + 1 < ARRAY_LEN(minutes) &&
	       duration_ns > minutes[at] * 60 * NS_PER_S * DEFAULT_SLOTS_MAX)
		at++;
	return minutes[at] * 60 * NS_PER_S;
}

/* Slots start on round local times. */
static int64_t align(int64_t time_ns, int64_t slot_ns)
{
	time_t then = time_ns / NS_PER_S;
	struct tm local = { 0 };

	localtime_r(&then, &local);
	return time_ns - ((time_ns + local.tm_gmtoff * NS_PER_S) % slot_ns + slot_ns) % slot_ns;
}

static bool make_room(struct slots *slots, struct span span, struct error *err)
{
	size_t len = slots->all.len;

	if (span.end_ns > INT64_MAX / 2)
		return fail(err, ERR_INVALID, "damaged chunk: it ends centuries from now");
	if (!len)
		slots->start_ns = align(span.start_ns, slots->slot_ns);
	size_t before = (size_t)((MAX(slots->start_ns - span.start_ns, 0) + slots->slot_ns - 1) /
				 slots->slot_ns);

	slots->start_ns -= (int64_t)before * slots->slot_ns;
	size_t wanted = MAX(before + len,
			    (size_t)((span.end_ns - 1 - slots->start_ns) / slots->slot_ns + 1));

	if (wanted > SLOTS_MAX)
		return fail(err, ERR_USAGE,
			    "that makes over %d slots. Give a longer --slot or a shorter range",
			    SLOTS_MAX);
	vec_reserve(&slots->all, wanted);
	if (before)
		memmove(slots->all.items + before, slots->all.items, len * sizeof(struct slot));
	memset(slots->all.items, 0, before * sizeof(struct slot));
	memset(slots->all.items + before + len, 0, (wanted - before - len) * sizeof(struct slot));
	slots->all.len = wanted;
	return true;
}

/* The part of the span, from its start, that lies in one slot. */
static struct slot *next_part(struct slots *slots, struct span *span, int64_t *out_ns)
{
	if (span->start_ns >= span->end_ns)
		return NULL;
	size_t index = slots_index(slots, span->start_ns);

	*out_ns = MIN(span->end_ns, slots_span(slots, index).end_ns) - span->start_ns;
	span->start_ns += *out_ns;
	return &slots->all.items[index];
}

/* Takes a share of what is left, so that the parts add up exactly. */
static uint64_t take_share(uint64_t *left, int64_t part_ns, int64_t left_ns)
{
	uint64_t share = (uint64_t)((__uint128_t)*left * (uint64_t)part_ns / (uint64_t)left_ns);

	*left -= share;
	return share;
}

static bool is_the_line(const struct slots *slots, const struct profile *chunk,
			const struct frame *frame)
{
	return frame->line == slots->line &&
	       filter_path_matches(
		       slots->file,
		       profile_string(chunk, profile_function(chunk, frame->function)->file));
}

/* For each stack, whether it counts: all do, unless a line is asked for. */
static bool *choose_stacks(struct slots *slots, const struct profile *chunk)
{
	bool *chosen = xcalloc(intern_count(&chunk->stacks), sizeof(*chosen));

	for (uint32_t id = 0; id < intern_count(&chunk->stacks); id++) {
		const struct stack *stack = profile_stack(chunk, id);

		chosen[id] = !slots->file ||
			     (stack->caller != NO_CALLER && chosen[stack->caller]) ||
			     is_the_line(slots, chunk, profile_frame(chunk, stack->frame));
		slots->line_seen |= chosen[id];
	}
	return chosen;
}

/* For each row, whether it counts. */
static bool *choose_rows(struct slots *slots, const struct profile *chunk)
{
	AUTO(mem_release) bool *stacks = choose_stacks(slots, chunk);
	AUTO(mem_release) bool *threads = xcalloc(intern_count(&chunk->threads), sizeof(*threads));
	bool *chosen = xcalloc(chunk->rows.len, sizeof(*chosen));

	for (uint32_t id = 0; id < intern_count(&chunk->threads); id++)
		threads[id] = filter_takes_thread(slots->filter, chunk, id);
	VEC_EACH(row, &chunk->rows)
		chosen[row - chunk->rows.items] = stacks[row->stack] && threads[row->thread];
	return chosen;
}

static void spread_flows(struct slots *slots, const struct profile *chunk, const bool *chosen)
{
	uint64_t left[STORED_COLUMN_COUNT] = { 0 };
	uint64_t lost_ns = slots_are_narrowed(slots) ? 0 : chunk->counters[COUNTER_LOST_CPU_NS];
	int64_t left_ns = profile_duration_ns(chunk), part_ns;
	bool averaged = left_ns / 2 > slots->slot_ns;

	VEC_EACH(row, &chunk->rows)
		if (chosen[row - chunk->rows.items])
			columns_add(left, row->values);
	VEC_EACH(whole, &chunk->spans) {
		struct span span = *whole;

		for (struct slot *slot; (slot = next_part(slots, &span, &part_ns));
		     left_ns -= part_ns) {
			uint64_t python_ns = take_share(&left[COLUMN_PYTHON], part_ns, left_ns);
			uint64_t native_ns = take_share(&left[COLUMN_NATIVE], part_ns, left_ns);
			uint64_t system_ns = take_share(&left[COLUMN_SYSTEM], part_ns, left_ns);
			uint64_t unsplit_ns = take_share(&left[COLUMN_UNSPLIT], part_ns, left_ns);

			slot->python_ns += python_ns;
			slot->native_ns += native_ns;
			slot->system_ns += system_ns;
			slot->unsplit_ns += unsplit_ns;
			slot->cpu_ns += python_ns + native_ns + system_ns + unsplit_ns +
					take_share(&lost_ns, part_ns, left_ns);
			slot->alloc_bytes += take_share(&left[COLUMN_ALLOC], part_ns, left_ns);
			slot->gpu_ns += take_share(&left[COLUMN_GPU], part_ns, left_ns);
			slot->averaged |= averaged;
		}
	}
}

/* Notes the process's size, and gives that of all the others. */
static uint64_t replace_resident(resident_vec *residents, struct resident resident, int64_t time_ns)
{
	uint64_t others_bytes = 0;

	for (size_t i = residents->len; i-- > 0;) {
		const struct resident *other = &residents->items[i];

		if (other->until_ns < time_ns ||
		    (other->pid == resident.pid && other->start_ns == resident.start_ns))
			vec_swap_remove(residents, i);
		else
			others_bytes += other->bytes;
	}
	vec_push(residents, resident);
	return others_bytes;
}

/* A size speaks of the time up to it. */
static struct slot *slot_before(struct slots *slots, struct span extent, int64_t time_ns)
{
	time_ns = CLAMP(time_ns - 1, extent.start_ns, extent.end_ns - 1);
	return &slots->all.items[slots_index(slots, time_ns)];
}

static struct resident resident_of(const struct profile *chunk, uint32_t id, uint64_t bytes)
{
	const struct process *process = profile_process(chunk, id);

	return (struct resident){ process->pid, process->start_ns,
				  profile_extent(chunk).end_ns + SILENCE_NS, bytes };
}

static void add_resident(struct slots *slots, const struct profile *chunk,
			 const struct memory_point *point)
{
	struct slot *slot = slot_before(slots, profile_extent(chunk), point->time_ns);
	struct resident resident = resident_of(chunk, point->process, point->rss_bytes);
	uint64_t others_bytes = replace_resident(&slots->residents, resident, point->time_ns);

	slot->max_rss_bytes = MAX(slot->max_rss_bytes,
				  others_bytes + MAX(point->rss_bytes, point->max_rss_bytes));
	// An entry with no pid stands for a whole group of a fleet's processes.
	slots->is_sum |= (others_bytes && point->rss_bytes) || !resident.pid;
	slot->lacks_pss |= point->rss_bytes && !point->pss_bytes;
	slots->lacks_pss |= slot->lacks_pss;
	resident.bytes = point->pss_bytes;
	others_bytes = replace_resident(&slots->shares, resident, point->time_ns);
	slot->max_pss_bytes =
		slot->lacks_pss ? 0
				: MAX(slot->max_pss_bytes,
				      others_bytes + MAX(point->pss_bytes, point->max_pss_bytes));
}

static void add_heap(struct slots *slots, const struct profile *chunk, struct memory_point point)
{
	struct slot *slot = slot_before(slots, profile_extent(chunk), point.time_ns);
	uint64_t others_bytes = replace_resident(
		&slots->heaps, resident_of(chunk, point.process, point.heap_bytes), point.time_ns);

	slot->has_heap = true;
	slot->heap_bytes = others_bytes + point.heap_bytes;
	slot->max_heap_bytes = MAX(slot->max_heap_bytes,
				   others_bytes + MAX(point.heap_bytes, point.max_heap_bytes));
}

/* A line's maximum is exact for its own blocks. Its callees are seen at the end and at the peak. */
static void add_line_heaps(struct slots *slots, const struct profile *chunk, const bool *chosen)
{
	VEC_EACH(heap, &chunk->heaps) {
		uint64_t sums[STORED_COLUMN_COUNT] = { 0 }, own_max_bytes = 0;

		VEC_EACH(row, &chunk->rows) {
			const struct frame *leaf =
				profile_frame(chunk, profile_stack(chunk, row->stack)->frame);

			if (!chosen[row - chunk->rows.items] ||
			    profile_thread(chunk, row->thread)->process != heap->process)
				continue;
			columns_add(sums, row->values);
			if (slots->file && is_the_line(slots, chunk, leaf))
				own_max_bytes = MAX(own_max_bytes, row->values[COLUMN_MAX_LIVE]);
		}
		add_heap(slots, chunk,
			 (struct memory_point){
				 heap->time_ns, heap->process,
				 .heap_bytes =
					 footprint_has_ended(chunk, heap) ? 0 : sums[COLUMN_LIVE],
				 .max_heap_bytes = MAX(MAX(own_max_bytes, sums[COLUMN_LIVE]),
						       sums[COLUMN_AT_PEAK]) });
	}
}

static int compare_points(const void *a_pointer, const void *b_pointer)
{
	const struct memory_point *a = a_pointer, *b = b_pointer;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void add_memory(struct slots *slots, const struct profile *chunk)
{
	size_t len = chunk->memory.len;

	if (!len)
		return;
	AUTO(mem_release)
	struct memory_point *points = xmemdup(chunk->memory.items, len * sizeof(*points));

	qsort(points, len, sizeof(*points), compare_points);
	for (const struct memory_point *point = points; point < points + len; point++) {
		add_resident(slots, chunk, point);
		if (!slots_are_narrowed(slots) &&
		    (point->max_heap_bytes || profile_find_heap(chunk, point->process)))
			add_heap(slots, chunk, *point);
	}
}

bool slots_add(struct slots *slots, const struct profile *chunk, struct error *err)
{
	if (!chunk->spans.len)
		return true;
	if (!make_room(slots, profile_extent(chunk), err))
		return false;
	AUTO(mem_release) bool *chosen = choose_rows(slots, chunk);

	slots->measured |= chunk->measured;
	spread_flows(slots, chunk, chosen);
	add_memory(slots, chunk);
	if (slots_are_narrowed(slots))
		add_line_heaps(slots, chunk, chosen);
	return true;
}

void slots_finish(struct slots *slots, const struct profile *coverage)
{
	VEC_EACH(whole, &coverage->spans) {
		struct span span = *whole;
		int64_t part_ns;

		for (struct slot *slot; (slot = next_part(slots, &span, &part_ns));)
			slot->recorded_ns += part_ns;
	}
}

void slots_deinit(struct slots *slots)
{
	vec_deinit(&slots->all);
	vec_deinit(&slots->residents);
	vec_deinit(&slots->shares);
	vec_deinit(&slots->heaps);
}
