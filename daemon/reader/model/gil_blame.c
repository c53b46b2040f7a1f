#include "daemon/reader/model/gil_blame.h"

#include "common/base/clock.h"

/* A stretch counts as sightings this far apart, unless that would make too many. */
#define STEP_NS (10 * NS_PER_MS)
#define STEPS_MAX 128
/* A holder that was seen further from a wait than this and its own weight says nothing of it. */
#define REACH_NS (50 * NS_PER_MS)
/* The waiter's own samples are passed over, but only so many on each side. */
#define NEIGHBOURS_MAX 64

void gil_blame_add_stretch(gil_sighting_vec *sightings, struct gil_sighting stretch)
{
	for (int64_t steps = CLAMP(stretch.weight_ns / STEP_NS, 1, STEPS_MAX); steps; steps--) {
		struct gil_sighting step = stretch;

		step.weight_ns /= steps;
		vec_push(sightings, step);
		stretch.time_ns -= step.weight_ns;
		stretch.weight_ns -= step.weight_ns;
	}
}

static int by_time(const void *left, const void *right)
{
	const struct gil_sighting *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* `next` is the index of the first hold that comes after the wait. Returns NULL for none. */
static const struct gil_sighting *find_holder(const gil_sighting_vec *holds, size_t next,
					      const struct gil_sighting *wait)
{
	const struct gil_sighting *nearest = NULL;
	int64_t nearest_ns = INT64_MAX;

	for (size_t i = next - MIN(next, NEIGHBOURS_MAX);
	     i < MIN(next + NEIGHBOURS_MAX, holds->len); i++) {
		const struct gil_sighting *hold = &holds->items[i];
		int64_t distance_ns = llabs(hold->time_ns - wait->time_ns);

		if (hold->tid != wait->tid && distance_ns < nearest_ns &&
		    distance_ns <= REACH_NS + hold->weight_ns) {
			nearest = hold;
			nearest_ns = distance_ns;
		}
	}
	return nearest;
}

uint64_t gil_blame_settle(struct gil_blame *blame, struct profile *chunk)
{
	gil_sighting_vec *waits = &blame->waits, *holds = &blame->holds;
	uint64_t unclaimed_ns = 0;
	size_t next = 0;

	if (waits->len && holds->len) {
		qsort(waits->items, waits->len, sizeof(*waits->items), by_time);
		qsort(holds->items, holds->len, sizeof(*holds->items), by_time);
	}
	VEC_EACH(wait, waits) {
		while (next < holds->len && holds->items[next].time_ns <= wait->time_ns)
			next++;
		const struct gil_sighting *hold = find_holder(holds, next, wait);

		*(hold ? &chunk->rows.items[hold->row].values[COLUMN_GIL_BLOCK] : &unclaimed_ns) +=
			(uint64_t)wait->weight_ns;
	}
	gil_blame_deinit(blame);
	return unclaimed_ns;
}

void gil_blame_deinit(struct gil_blame *blame)
{
	vec_deinit(&blame->waits);
	vec_deinit(&blame->holds);
}
