#include "cli/query/rss.h"

#include "common/base/clock.h"

#include <math.h>

/* A little under the second between two points of one process. */
#define SHORTEST_SLOT_NS (900 * NS_PER_MS)
/* A process whose points end without a zero, as when profd was killed, counts this much longer. */
#define SILENCE_NS (3 * NS_PER_S)
#define GROWTH_NEEDS_NS (1500 * NS_PER_MS)

/* From this moment the process has this size. */
struct change {
	struct memory_point point;
	size_t order;
	bool parting; /* the process's next point is its zero */
};

typedef VEC(struct change) change_vec;

static int compare_changes(const void *a_pointer, const void *b_pointer)
{
	const struct change *a = a_pointer, *b = b_pointer;

	if (a->point.time_ns != b->point.time_ns)
		return a->point.time_ns < b->point.time_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

/* Numbers the processes by pid, since exec gives one process a second entry in the profile. */
static uint32_t list_changes(const struct profile *profile, change_vec *changes)
{
	AUTO(intern_deinit) struct intern pids = { 0 };
	AUTO(mem_release)
	struct memory_point *last = xcalloc(intern_count(&profile->processes), sizeof(*last));
	int64_t end_ns = 0;
	size_t order = 0;

	VEC_EACH(point, &profile->memory) {
		struct change change = { *point, order++, false };
		int32_t pid = profile_process(profile, point->process)->pid;

		change.point.process = intern_add(&pids, &pid, sizeof(pid));
		vec_push(changes, change);
		if (point->time_ns >= last[change.point.process].time_ns)
			last[change.point.process] = change.point;
		end_ns = MAX(end_ns, point->time_ns);
	}
	for (uint32_t id = 0; id < intern_count(&pids); id++) {
		if (last[id].rss_bytes && last[id].time_ns < end_ns - SILENCE_NS) {
			struct memory_point gone = { last[id].time_ns + SILENCE_NS, id, 0, 0 };

			vec_push(changes, (struct change){ gone, order++, false });
		}
	}
	qsort(changes->items, changes->len, sizeof(*changes->items), compare_changes);
	return intern_count(&pids);
}

static void mark_partings(change_vec *changes, uint32_t process_count)
{
	AUTO(mem_release) bool *zero_is_next = xcalloc(process_count, sizeof(*zero_is_next));

	for (size_t i = changes->len; i-- > 0;) {
		struct change *change = &changes->items[i];

		change->parting = zero_is_next[change->point.process];
		zero_is_next[change->point.process] = !change->point.rss_bytes;
	}
}

static void add_up(struct rss *rss, const change_vec *changes, uint32_t process_count)
{
	AUTO(mem_release) uint64_t *sizes = xcalloc(process_count, sizeof(*sizes));
	int64_t end_ns = changes->items[changes->len - 1].point.time_ns;
	int64_t slot_ns = MAX(SHORTEST_SLOT_NS,
			      (end_ns - changes->items[0].point.time_ns) / RSS_POINTS_WANTED);
	int64_t slot_start_ns = 0;
	uint64_t peak_bytes = 0;
	bool after_exit = false;

	VEC_EACH(change, changes) {
		const struct memory_point *point = &change->point;
		uint64_t others_bytes = rss->bytes - sizes[point->process];

		sizes[point->process] = point->rss_bytes;
		rss->bytes = others_bytes + point->rss_bytes;
		peak_bytes = MAX(peak_bytes, MAX(rss->bytes, others_bytes + point->max_rss_bytes));
		rss->max_bytes = MAX(rss->max_bytes, peak_bytes);
		// An exit shows in the next point of a process that stays. A service that shuts
		// down one process at a time would otherwise seem to have shrunk.
		after_exit =
			!point->rss_bytes || (after_exit && change->parting && rss->points.len);
		if (after_exit)
			continue;
		if (!rss->points.len || point->time_ns - slot_start_ns >= slot_ns) {
			vec_push(&rss->points, (struct rss_point){ 0 });
			slot_start_ns = point->time_ns;
		}
		struct rss_point *slot = &rss->points.items[rss->points.len - 1];

		*slot = (struct rss_point){ point->time_ns, rss->bytes,
					    MAX(slot->max_bytes, peak_bytes) };
		peak_bytes = 0;
	}
	if (!changes->items[changes->len - 1].point.rss_bytes)
		vec_push(&rss->points, (struct rss_point){ end_ns, rss->bytes, peak_bytes });
}

static double growth(const struct rss *rss)
{
	const struct rss_point *first = rss->points.items, *last = first + rss->points.len - 1;

	if (last > first && !last->bytes)
		last--;
	if (last->time_ns - first->time_ns < GROWTH_NEEDS_NS)
		return NAN;
	return ((double)last->bytes - (double)first->bytes) * NS_PER_S /
	       (double)(last->time_ns - first->time_ns);
}

void rss_init(struct rss *rss, const struct profile *profile)
{
	change_vec changes = { 0 };

	*rss = (struct rss){ .growth_bytes_per_s = NAN };
	if (!profile->memory.len)
		return;
	vec_reserve(&changes, profile->memory.len);
	vec_reserve(&rss->points, 1);
	uint32_t process_count = list_changes(profile, &changes);

	mark_partings(&changes, process_count);
	add_up(rss, &changes, process_count);
	rss->growth_bytes_per_s = growth(rss);
	vec_deinit(&changes);
}

void rss_deinit(struct rss *rss)
{
	vec_deinit(&rss->points);
}
