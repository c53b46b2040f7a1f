#include "cli/query/footprint.h"

#include "common/base/clock.h"

#include <math.h>

/* A process's last state may be stamped with the end of the chunk that holds its exit. */
#define LAST_STATE_LAG_NS (2 * NS_PER_S)
/* A service's processes exit one after another, within about this long. */
#define SHUTDOWN_NS (2 * NS_PER_S)
/* A start time moves with the wall clock, which may be set while the daemon is not running. */
#define START_TOLERANCE_NS NS_PER_S

/* One process has several entries after an exec, or if a new reader found it with a new title. */
static bool is_same_process(const struct profile *profile, uint32_t a_id, uint32_t b_id)
{
	const struct process *a = profile_process(profile, a_id),
			     *b = profile_process(profile, b_id);

	// An entry with no pid stands for a whole group of a fleet's processes.
	return a->pid && a->pid == b->pid && a->host == b->host &&
	       fabs((double)a->start_ns - (double)b->start_ns) < START_TOLERANCE_NS;
}

/* Ids of heaps, sorted so that those of one pid are neighbours, oldest first. */
static int compare_heaps(const void *a_pointer, const void *b_pointer, void *profile_pointer)
{
	const struct profile *profile = profile_pointer;
	const struct heap_state *a = &profile->heaps.items[*(const uint32_t *)a_pointer];
	const struct heap_state *b = &profile->heaps.items[*(const uint32_t *)b_pointer];
	const struct process *of_a = profile_process(profile, a->process);
	const struct process *of_b = profile_process(profile, b->process);

	if (of_a->pid != of_b->pid)
		return of_a->pid < of_b->pid ? -1 : 1;
	if (of_a->host != of_b->host)
		return of_a->host < of_b->host ? -1 : 1;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* For each entry of a process that has a heap, the index of its latest heap plus one; else 0. */
static uint32_t *find_latest_heaps(const struct profile *profile)
{
	uint32_t *latest = xcalloc(intern_count(&profile->processes), sizeof(*latest));
	AUTO(mem_release) uint32_t *order = xcalloc(profile->heaps.len, sizeof(*order));
	const struct heap_state *heaps = profile->heaps.items;

	for (uint32_t i = 0; i < profile->heaps.len; i++)
		order[i] = i;
	qsort_r(order, profile->heaps.len, sizeof(*order), compare_heaps, (void *)profile);
	for (size_t i = profile->heaps.len; i-- > 0;) {
		uint32_t process = heaps[order[i]].process;
		bool continued = i + 1 < profile->heaps.len &&
				 is_same_process(profile, process, heaps[order[i + 1]].process);

		latest[process] = continued ? latest[heaps[order[i + 1]].process] : order[i] + 1;
	}
	return latest;
}

static bool ran_exec(const struct profile *profile, const struct heap_state *heap, int64_t after_ns)
{
	VEC_EACH(event, &profile->events)
		if (event->kind == EVENT_EXEC && event->time_ns >= after_ns - LAST_STATE_LAG_NS &&
		    event->pid == profile_process(profile, heap->process)->pid)
			return true;
	return false;
}

/* A merged state knows only its latest start, but the memory points show the earlier ones. */
static void find_earlier_sampling(const struct profile *profile, const uint32_t *latest,
				  struct footprint *all)
{
	AUTO(mem_release) int64_t *seen_ns = xcalloc(profile->heaps.len, sizeof(*seen_ns));
	AUTO(mem_release) int64_t *held_ns = xcalloc(profile->heaps.len, sizeof(*held_ns));

	VEC_EACH(point, &profile->memory) {
		uint32_t index = latest[point->process];

		if (!index-- || point->time_ns >= profile->heaps.items[index].since_ns)
			continue;
		if (point->heap_bytes || point->max_heap_bytes) {
			held_ns[index] = MAX(held_ns[index], point->time_ns);
			all->sampled.start_ns =
				MIN(all->sampled.start_ns,
				    seen_ns[index] ?: profile_extent(profile).start_ns);
		}
		seen_ns[index] = point->time_ns;
	}
	for (size_t i = 0; i < profile->heaps.len; i++)
		if (held_ns[i] && !ran_exec(profile, &profile->heaps.items[i], held_ns[i]))
			all->anew_ns = MAX(all->anew_ns, profile->heaps.items[i].since_ns);
}

struct footprint footprint_of(const struct profile *profile)
{
	struct footprint all = { 0 };

	if (!profile->heaps.len)
		return all;
	AUTO(mem_release) uint32_t *latest = find_latest_heaps(profile);

	all.since_ns = all.sampled.start_ns = INT64_MAX;
	VEC_EACH(heap, &profile->heaps) {
		all.since_ns =
			MIN(all.since_ns, profile->heaps.items[latest[heap->process] - 1].since_ns);
		all.sampled.start_ns = MIN(all.sampled.start_ns, heap->since_ns);
		all.sampled.end_ns = MAX(all.sampled.end_ns, heap->time_ns);
		all.live_bytes += heap->live_bytes;
		all.python_live_bytes += heap->python_live_bytes;
		all.interval_bytes = MAX(all.interval_bytes, heap->interval_bytes);
		if (!all.highest || heap->peak_bytes > all.highest->peak_bytes)
			all.highest = heap;
	}
	find_earlier_sampling(profile, latest, &all);
	return all;
}

int64_t footprint_sampled_ns(const struct profile *profile)
{
	struct span sampled = footprint_of(profile).sampled;
	int64_t total_ns = 0;

	VEC_EACH(span, &profile->spans) {
		int64_t start_ns = MAX(span->start_ns, sampled.start_ns);
		int64_t end_ns = MIN(span->end_ns, sampled.end_ns);

		total_ns += end_ns > start_ns ? end_ns - start_ns : 0;
	}
	return total_ns ? total_ns : profile_duration_ns(profile);
}

/* Events name only a pid, which a process of another host may have too. */
static bool seen_after(const struct profile *profile, uint32_t process, int64_t time_ns)
{
	for (size_t i = profile->memory.len; i-- > 0;) {
		const struct memory_point *point = &profile->memory.items[i];

		if (point->process == process)
			return point->rss_bytes && point->time_ns > time_ns;
	}
	return false;
}

bool footprint_has_ended(const struct profile *profile, const struct heap_state *heap)
{
	const struct process *process = profile_process(profile, heap->process);

	VEC_EACH(other, &profile->heaps)
		if (other->time_ns > heap->time_ns &&
		    is_same_process(profile, other->process, heap->process))
			return true;
	VEC_EACH(event, &profile->events)
		if (event->pid == process->pid && event->kind != EVENT_START &&
		    event->time_ns > heap->since_ns &&
		    event->time_ns >= heap->time_ns - LAST_STATE_LAG_NS &&
		    !seen_after(profile, heap->process, event->time_ns))
			return true;
	return false;
}

bool footprint_is_final(const struct profile *profile)
{
	VEC_EACH(heap, &profile->heaps)
		if (!footprint_has_ended(profile, heap))
			return false;
	return profile->heaps.len;
}

/* Leaves each process with the live blocks of its latest entry, and the peak of its highest. */
static void join_entries(struct profile *profile)
{
	AUTO(mem_release) uint32_t *latest = find_latest_heaps(profile);
	AUTO(mem_release) uint32_t *highest = xcalloc(profile->heaps.len, sizeof(*highest));
	struct heap_state *heaps = profile->heaps.items;

	for (uint32_t i = 0; i < profile->heaps.len; i++)
		highest[i] = i;
	for (uint32_t i = 0; i < profile->heaps.len; i++) {
		uint32_t last = latest[heaps[i].process] - 1;

		if (heaps[i].peak_bytes > heaps[highest[last]].peak_bytes)
			highest[last] = i;
		if (last != i)
			heaps[i].live_bytes = heaps[i].python_live_bytes = 0;
	}
	VEC_EACH(row, &profile->rows) {
		uint32_t process = profile_thread(profile, row->thread)->process;
		uint32_t last = latest[process];

		if (!last--)
			continue;
		if (heaps[last].process != process)
			row->values[COLUMN_LIVE] = row->values[COLUMN_LIVE_COUNT] = 0;
		if (heaps[highest[last]].process != process)
			row->values[COLUMN_AT_PEAK] = 0;
	}
}

/* Empties the heap of each process that has ended, unless it was sampled after `moment_ns`. */
static void settle(struct profile *profile, int64_t moment_ns)
{
	AUTO(mem_release) bool *ended = xcalloc(intern_count(&profile->processes), sizeof(*ended));
	bool any = false;

	join_entries(profile);
	VEC_EACH(heap, &profile->heaps) {
		if (heap->live_bytes && heap->time_ns <= moment_ns &&
		    footprint_has_ended(profile, heap)) {
			heap->live_bytes = heap->python_live_bytes = 0;
			any = ended[heap->process] = true;
		}
	}
	for (size_t i = 0; any && i < profile->rows.len; i++) {
		struct row *row = &profile->rows.items[i];

		if (ended[profile_thread(profile, row->thread)->process])
			row->values[COLUMN_LIVE] = row->values[COLUMN_LIVE_COUNT] = 0;
	}
}

void footprint_settle(struct profile *profile)
{
	settle(profile, INT64_MAX);
}

void footprint_settle_keeping_last(struct profile *profile)
{
	int64_t moment_ns = footprint_of(profile).sampled.end_ns - SHUTDOWN_NS;

	// Those that are kept must have run together, or a worker would count with its successor.
	VEC_EACH(heap, &profile->heaps)
		moment_ns = MAX(moment_ns, heap->since_ns);
	settle(profile, footprint_is_final(profile) ? moment_ns : INT64_MAX);
}
