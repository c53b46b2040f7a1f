#include "cli/query/rss.h"

#include "cli/query/footprint.h"
#include "common/base/clock.h"

#include <math.h>
#include <string.h>

/* A little under the second between two points of one process. */
#define SHORTEST_SLOT_NS (900 * NS_PER_MS)
/* A process whose points end without a zero, as when profd was killed, counts this much longer. */
#define SILENCE_NS (3 * NS_PER_S)
#define GROWTH_NEEDS_NS (1500 * NS_PER_MS)
/* What is freed this close to the exit is the interpreter shutting down, and no trend. */
#define SHUTDOWN_NS (2 * NS_PER_S)
/* A parent outlives its workers, so a service may take this long, and this part of its time. */
#define SERVICE_SHUTDOWN_MAX_NS (30 * NS_PER_S)
#define SERVICE_SHUTDOWN_DIVISOR 4
#define THIN_ABOVE_POINTS 16384
#define THIN_SLOTS (RSS_POINTS_WANTED / 2)

enum measure {
	MEASURE_RSS,
	MEASURE_PSS,
	MEASURE_HEAP,
	MEASURE_COUNT,
};

static const char *const measure_names[MEASURE_COUNT] = { "RSS", "PSS", "heap" };

static struct rss_point size_of(const struct memory_point *point, enum measure measure)
{
	if (measure == MEASURE_PSS)
		return (struct rss_point){ point->time_ns, point->pss_bytes, point->max_pss_bytes };
	if (measure == MEASURE_HEAP)
		return (struct rss_point){ point->time_ns, point->heap_bytes,
					   point->max_heap_bytes };
	return (struct rss_point){ point->time_ns, point->rss_bytes, point->max_rss_bytes };
}

/* From this moment the process has this size. */
struct change {
	struct memory_point point;
	size_t order;
	bool parting;	/* the process's next point is its zero */
	uint32_t entry; /* the process, as the profile numbers it */
	bool gone;
};

typedef VEC(struct change) change_vec;

static int compare_changes(const void *a_pointer, const void *b_pointer)
{
	const struct change *a = a_pointer, *b = b_pointer;

	if (a->point.time_ns != b->point.time_ns)
		return a->point.time_ns < b->point.time_ns ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

/* Numbers the processes by pid and start, since exec gives one a second entry in the profile. */
static uint32_t list_changes(const struct profile *profile, change_vec *changes)
{
	AUTO(intern_deinit) struct intern pids = { 0 };
	AUTO(mem_release)
	struct change *last = xcalloc(intern_count(&profile->processes), sizeof(*last));
	int64_t end_ns = 0;
	size_t order = 0;

	VEC_EACH(point, &profile->memory) {
		struct change change = { *point, order++, false, point->process,
					 !point->rss_bytes };
		const struct process *process = profile_process(profile, point->process);
		int64_t key[] = { process->pid, process->start_ns };

		change.point.process = intern_add(&pids, key, sizeof(key));
		vec_push(changes, change);
		if (point->time_ns >= last[change.point.process].point.time_ns)
			last[change.point.process] = change;
		end_ns = MAX(end_ns, point->time_ns);
	}
	for (uint32_t id = 0; id < intern_count(&pids); id++) {
		if (last[id].point.rss_bytes && last[id].point.time_ns < end_ns - SILENCE_NS) {
			struct memory_point gone = { last[id].point.time_ns + SILENCE_NS, id,
						     .rss_bytes = 0 };

			vec_push(changes,
				 (struct change){ gone, order++, false, last[id].entry, true });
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
		zero_is_next[change->point.process] = change->gone;
	}
}

static void add_up(struct rss *rss, const change_vec *changes, uint32_t process_count)
{
	AUTO(mem_release) uint64_t *sizes = xcalloc(process_count, sizeof(*sizes));
	int64_t end_ns = changes->items[changes->len - 1].point.time_ns;
	int64_t slot_ns = (end_ns - changes->items[0].point.time_ns) / RSS_POINTS_WANTED;
	AUTO(mem_release) size_t *last_slot = xcalloc(process_count, sizeof(*last_slot));
	int64_t slot_start_ns = 0;
	uint64_t peak_bytes = 0;
	bool after_exit = false;

	VEC_EACH(change, changes) {
		const struct memory_point *point = &change->point;
		uint64_t others_bytes = rss->bytes - sizes[point->process];

		rss->is_sum |= others_bytes && point->rss_bytes;
		sizes[point->process] = point->rss_bytes;
		rss->bytes = others_bytes + point->rss_bytes;
		peak_bytes = MAX(peak_bytes, MAX(rss->bytes, others_bytes + point->max_rss_bytes));
		rss->max_bytes = MAX(rss->max_bytes, peak_bytes);
		// An exit shows in the next point of a process that stays. A service that shuts
		// down one process at a time would otherwise seem to have shrunk.
		after_exit = change->gone || (after_exit && change->parting && rss->points.len);
		if (after_exit)
			continue;
		// A slot gathers one round of the processes, however soon the next round follows.
		bool again = last_slot[point->process] == rss->points.len;

		if (!rss->points.len ||
		    point->time_ns - slot_start_ns >= MAX(slot_ns, again ? 1 : SHORTEST_SLOT_NS)) {
			vec_push(&rss->points, (struct rss_point){ 0 });
			slot_start_ns = point->time_ns;
		}
		struct rss_point *slot = &rss->points.items[rss->points.len - 1];

		*slot = (struct rss_point){ point->time_ns, rss->bytes,
					    MAX(slot->max_bytes, peak_bytes) };
		last_slot[point->process] = rss->points.len;
		peak_bytes = 0;
	}
	if (changes->items[changes->len - 1].gone)
		vec_push(&rss->points, (struct rss_point){ end_ns, rss->bytes, peak_bytes });
}

/* A point is always a little under its maximum where there are temporaries. */
static bool has_fallen(const struct rss_point *point)
{
	return point->bytes < point[-1].bytes ||
	       point->bytes < point->max_bytes - point->max_bytes / 20;
}

/* The last point before memory began to fall on the way to the exit, which is `zero`. */
static const struct rss_point *before_shutdown(const struct rss_point *first,
					       const struct rss_point *zero, bool is_service)
{
	int64_t part_ns = (zero->time_ns - first->time_ns) / SERVICE_SHUTDOWN_DIVISOR;
	int64_t shutdown_ns =
		is_service ? CLAMP(part_ns, SHUTDOWN_NS, SERVICE_SHUTDOWN_MAX_NS) : SHUTDOWN_NS;
	const struct rss_point *last = zero - 1;

	for (const struct rss_point *point = last;
	     point > first && zero->time_ns - point->time_ns < shutdown_ns; point--)
		if (has_fallen(point))
			last = point - 1;
	return last;
}

/* Of the points from `since_ns` on. */
static double growth(const struct rss *rss, int64_t since_ns)
{
	const struct rss_point *first = rss->points.items, *last = first + rss->points.len - 1;

	while (first < last && first->time_ns < since_ns)
		first++;
	if (last > first && !last->bytes) {
		// A heap's sampling ends before its process does, which leaves several zeroes.
		while (last > first && !last[-1].bytes)
			last--;
		if (last == first)
			return NAN;
		last = before_shutdown(first, last, rss->is_sum);
	}
	if (last->time_ns - first->time_ns < GROWTH_NEEDS_NS)
		return NAN;
	return ((double)last->bytes - (double)first->bytes) * NS_PER_S /
	       (double)(last->time_ns - first->time_ns);
}

/* Puts a measure in the place of RSS, and drops the changes from before `since_ns`. */
static void turn_to(change_vec *changes, enum measure measure, int64_t since_ns)
{
	size_t kept = 0;

	VEC_EACH(change, changes) {
		struct rss_point size = size_of(&change->point, measure);

		change->point.rss_bytes = size.bytes;
		change->point.max_rss_bytes = size.max_bytes;
		if (change->point.time_ns >= since_ns)
			changes->items[kept++] = *change;
	}
	changes->len = kept;
}

static bool is_measured(const struct profile *profile, enum measure measure)
{
	if (measure == MEASURE_PSS)
		VEC_EACH(point, &profile->memory)
			if (point->rss_bytes && !point->pss_bytes)
				return false;
	return profile->memory.len && (measure != MEASURE_HEAP || profile->heaps.len);
}

static void init(struct rss *rss, const struct profile *profile, enum measure measure)
{
	change_vec changes = { 0 };

	*rss = (struct rss){ measure_names[measure], .growth_bytes_per_s = NAN };
	if (!is_measured(profile, measure))
		return;
	vec_reserve(&changes, profile->memory.len);
	vec_reserve(&rss->points, 1);
	uint32_t process_count = list_changes(profile, &changes);
	struct footprint footprint =
		measure == MEASURE_HEAP ? footprint_of(profile) : (struct footprint){ 0 };

	turn_to(&changes, measure, footprint.sampled.start_ns);
	if (changes.len) {
		mark_partings(&changes, process_count);
		add_up(rss, &changes, process_count);
		rss->growth_bytes_per_s = growth(rss, footprint.anew_ns);
	}
	// An entry with no pid stands for a whole group of a fleet's processes.
	rss->is_sum |= !profile_process(profile, profile->memory.items->process)->pid;
	vec_deinit(&changes);
}

void rss_init(struct rss *rss, const struct profile *profile)
{
	init(rss, profile, MEASURE_RSS);
}

void rss_init_pss(struct rss *rss, const struct profile *profile)
{
	init(rss, profile, MEASURE_PSS);
}

void rss_init_heap(struct rss *rss, const struct profile *profile)
{
	init(rss, profile, MEASURE_HEAP);
}

void rss_deinit(struct rss *rss)
{
	vec_deinit(&rss->points);
}

/* Of one process. */
struct sizes {
	uint64_t now[MEASURE_COUNT],
		written[MEASURE_COUNT]; /* the second in the points that are kept */
	uint32_t entry;
};

struct thinning {
	struct profile *profile;
	uint32_t process_count;
	struct sizes *sizes;
};

/* The change, among these, at which the sum of a measure is highest. NULL if it is always 0. */
static const struct change *find_peak(const struct thinning *thinning, const struct change *first,
				      const struct change *end, enum measure measure)
{
	AUTO(mem_release) uint64_t *sizes = xcalloc(thinning->process_count, sizeof(*sizes));
	const struct change *peak = NULL;
	uint64_t sum = 0, highest = 0;

	for (uint32_t id = 0; id < thinning->process_count; id++) {
		sizes[id] = thinning->sizes[id].now[measure];
		sum += sizes[id];
	}
	for (const struct change *change = first; change < end; change++) {
		uint64_t others = sum - sizes[change->point.process];
		struct rss_point size = size_of(&change->point, measure);
		uint64_t most = MAX(size.bytes, size.max_bytes);

		if (others + most > highest) {
			highest = others + most;
			peak = change;
		}
		sizes[change->point.process] = size.bytes;
		sum = others + size.bytes;
	}
	return peak;
}

static void write_point(struct thinning *thinning, const struct sizes *sizes, int64_t time_ns)
{
	const uint64_t *bytes = sizes->written;

	vec_push(&thinning->profile->memory,
		 (struct memory_point){ time_ns, sizes->entry, bytes[MEASURE_RSS],
					bytes[MEASURE_RSS], bytes[MEASURE_HEAP],
					bytes[MEASURE_HEAP], bytes[MEASURE_PSS],
					bytes[MEASURE_PSS] });
}

/* What has shrunk comes first, so that no sum on the way is higher than one that was. */
static void write_sizes(struct thinning *thinning, int64_t time_ns)
{
	struct sizes *end = thinning->sizes + thinning->process_count;

	for (struct sizes *sizes = thinning->sizes; sizes < end; sizes++) {
		bool has_shrunk = false;

		for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
			has_shrunk |= sizes->now[measure] < sizes->written[measure];
			sizes->written[measure] = MIN(sizes->written[measure], sizes->now[measure]);
		}
		if (has_shrunk)
			write_point(thinning, sizes, time_ns);
	}
	for (struct sizes *sizes = thinning->sizes; sizes < end; sizes++) {
		memcpy(sizes->written, sizes->now, sizeof(sizes->now));
		if (sizes->now[MEASURE_RSS])
			write_point(thinning, sizes, time_ns);
	}
}

static struct sizes *note_change(struct thinning *thinning, const struct change *change)
{
	struct sizes *sizes = &thinning->sizes[change->point.process];

	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		sizes->now[measure] = size_of(&change->point, measure).bytes;
	sizes->entry = change->entry;
	return sizes;
}

static void keep_change(struct thinning *thinning, const struct change *change)
{
	struct sizes *sizes = note_change(thinning, change);
	struct memory_point point = change->point;

	memcpy(sizes->written, sizes->now, sizeof(sizes->now));
	point.process = change->entry;
	vec_push(&thinning->profile->memory, point);
}

static void thin_slot(struct thinning *thinning, const struct change *first,
		      const struct change *end)
{
	const struct change *peaks[MEASURE_COUNT];
	bool is_peak = false;

	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		peaks[measure] = find_peak(thinning, first, end, measure);
	for (const struct change *change = first; change < end; change++) {
		is_peak = change == peaks[MEASURE_RSS] || change == peaks[MEASURE_PSS] ||
			  change == peaks[MEASURE_HEAP];
		if (is_peak) {
			write_sizes(thinning, change->point.time_ns);
			keep_change(thinning, change);
		} else {
			note_change(thinning, change);
		}
	}
	if (!is_peak)
		write_sizes(thinning, end[-1].point.time_ns);
}

static void thin(struct profile *profile, int64_t settled_ns, int64_t slots)
{
	size_t real = profile->memory.len;
	change_vec changes = { 0 };

	vec_reserve(&changes, real);
	uint32_t count = list_changes(profile, &changes);
	struct thinning thinning = { profile, count, xcalloc(count, sizeof(struct sizes)) };
	const struct change *at = changes.items, *end = at + changes.len;
	int64_t first_ns = at->point.time_ns, cut_ns = MAX(settled_ns - SILENCE_NS, first_ns);
	int64_t slot_ns = (cut_ns - first_ns) / slots;

	profile->memory.len = 0;
	// The start stays as it is, since growth is measured from there.
	for (; at < end && at->point.time_ns - first_ns < SILENCE_NS; at++)
		keep_change(&thinning, at);
	while (at < end && at->point.time_ns < cut_ns) {
		const struct change *first = at;

		while (at < end && at->point.time_ns < cut_ns &&
		       at->point.time_ns - first->point.time_ns <= slot_ns)
			at++;
		thin_slot(&thinning, first, at);
	}
	// A process that has only just fallen silent may yet be heard of.
	for (; at < end; at++)
		if (at->order < real)
			keep_change(&thinning, at);
	free(thinning.sizes);
	vec_deinit(&changes);
}

void rss_thin(struct rss_thinner *thinner, struct profile *profile, int64_t settled_ns)
{
	if (profile->memory.len < 2 * thinner->kept + THIN_ABOVE_POINTS)
		return;
	thin(profile, settled_ns, THIN_SLOTS);
	thinner->kept = profile->memory.len;
}

void rss_thin_to_peaks(struct profile *profile)
{
	if (profile->memory.len)
		thin(profile, profile_extent(profile).end_ns, 1);
}
