#include "cli/query/window_slots.h"

#include <string.h>

static size_t slot_at(const struct slots *slots, int64_t time_ns)
{
	return slots_index(slots, MAX(time_ns, slots->start_ns));
}

static struct window_slot *find(struct window_slots *windows, size_t slot, const char *name)
{
	uint32_t name_id = intern_add(&windows->names, name, strlen(name));
	const uint64_t key[] = { slot, name_id };
	uint32_t id = intern_add(&windows->keys, key, sizeof(key));

	if (id == windows->all.len)
		vec_push(
			&windows->all,
			(struct window_slot){ slot, .name = intern_get(&windows->names, name_id) });
	return &windows->all.items[id];
}

void window_slots_add(struct window_slots *windows, const struct slots *slots,
		      const struct recording *recording, const struct profile *chunk)
{
	windows->goes_by_sums |=
		!recording_lists_windows(recording, profile_extent(chunk).start_ns);
	if (!slots->all.len || !windows->goes_by_sums)
		return;
	VEC_EACH(sum, &chunk->window_sums) {
		if (!sum->closed.total_ns)
			continue;
		size_t first = slot_at(slots, sum->extent.end_ns - (int64_t)sum->closed.max_ns);
		size_t last = MIN(slot_at(slots, sum->extent.end_ns), slots->all.len - 1);
		struct window_slot *part = find(windows, last, profile_string(chunk, sum->name));

		part->closed += sum->closed.count;
		part->total_ns += (double)sum->closed.total_ns;
		if (sum->closed.count == 1 && first < last) {
			part->began_before = true;
			find(windows, first, part->name)->stays_open = true;
		}
	}
}

static void add_listed(struct window_slots *windows, const struct slots *slots,
		       const struct recording_event *opening)
{
	int64_t end_ns = opening->end_ns ?: INT64_MAX;
	size_t first = slot_at(slots, opening->start_ns), last = slot_at(slots, end_ns);
	bool is_counted = opening->summed && windows->goes_by_sums;

	if (end_ns < slots->start_ns || first >= slots->all.len)
		return;
	if (first < last && opening->start_ns >= slots->start_ns) {
		struct window_slot *part = find(windows, first, opening->name);

		part->stays_open = true;
		part->total_ns += (double)end_ns - (double)opening->start_ns;
	}
	if (last < slots->all.len && !is_counted) {
		struct window_slot *part = find(windows, last, opening->name);

		part->closed++;
		part->total_ns += (double)end_ns - (double)opening->start_ns;
		part->began_before |= first < last || opening->start_ns < slots->start_ns;
	}
}

static int compare_parts(const void *a_pointer, const void *b_pointer)
{
	const struct window_slot *a = a_pointer, *b = b_pointer;

	return COMPARE(a->slot, b->slot) ?: COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->name, b->name);
}

void window_slots_finish(struct window_slots *windows, const struct slots *slots,
			 const struct recording *recording, const struct period *period)
{
	VEC_EACH(opening, &recording->windows)
		if (slots->all.len && (!period->window || period_has_window(period, opening->name)))
			add_listed(windows, slots, opening);
	if (windows->all.len)
		qsort(windows->all.items, windows->all.len, sizeof(*windows->all.items),
		      compare_parts);
}

void window_slots_deinit(struct window_slots *windows)
{
	intern_deinit(&windows->names);
	intern_deinit(&windows->keys);
	vec_deinit(&windows->all);
}
