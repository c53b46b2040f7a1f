#include "cli/query/footprint.h"

#include "common/base/clock.h"

/* A process's last state may be stamped with the end of the chunk that holds its exit. */
#define LAST_STATE_LAG_NS (2 * NS_PER_S)
/* A service's processes exit one after another, within about this long. */
#define SHUTDOWN_NS (2 * NS_PER_S)

struct footprint footprint_of(const struct profile *profile)
{
	struct footprint all = { 0 };

	VEC_EACH(heap, &profile->heaps) {
		all.sampled.start_ns =
			all.highest ? MIN(all.sampled.start_ns, heap->since_ns) : heap->since_ns;
		all.sampled.end_ns = MAX(all.sampled.end_ns, heap->time_ns);
		all.live_bytes += heap->live_bytes;
		all.python_live_bytes += heap->python_live_bytes;
		all.interval_bytes = MAX(all.interval_bytes, heap->interval_bytes);
		if (!all.highest || heap->peak_bytes > all.highest->peak_bytes)
			all.highest = heap;
	}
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

	VEC_EACH(other, &profile->heaps) {
		const struct process *same = profile_process(profile, other->process);

		if (other->time_ns > heap->time_ns && same->pid == process->pid &&
		    same->start_ns == process->start_ns)
			return true;
	}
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

/* Empties the heap of each process that has ended, unless it was sampled after `moment_ns`. */
static void settle(struct profile *profile, int64_t moment_ns)
{
	AUTO(mem_release) bool *ended = xcalloc(intern_count(&profile->processes), sizeof(*ended));
	bool any = false;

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
