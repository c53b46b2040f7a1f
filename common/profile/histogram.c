#include "common/profile/histogram.h"

#include <string.h>

#define PART_BITS 5
#define PARTS (1U << PART_BITS)

/* These numbers are stored. Durations below 2 * PARTS nanoseconds have a bucket each. */
static uint32_t index_of(uint64_t ns)
{
	uint32_t shift = ns < PARTS ? 0 : 63 - PART_BITS - (uint32_t)__builtin_clzll(ns);

	return shift * PARTS + (uint32_t)(ns >> shift);
}

static uint64_t middle_ns(const struct histogram *histogram, uint32_t index)
{
	uint32_t shift = index < PARTS ? 0 : index / PARTS - 1;
	uint64_t ns = ((uint64_t)(index - shift * PARTS) << shift) + (UINT64_C(1) << shift) / 2;

	return CLAMP(ns, histogram->min_ns, histogram->max_ns);
}

void histogram_deinit(struct histogram *histogram)
{
	vec_deinit(&histogram->buckets);
}

void histogram_add(struct histogram *histogram, int64_t duration_ns)
{
	uint64_t ns = (uint64_t)MAX(duration_ns, 0);
	struct bucket bucket = { index_of(ns), 1 };

	histogram_merge(histogram, &(struct histogram){ 1, ns, ns, ns, { &bucket, .len = 1 } });
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	size_t at = 0;

	if (!from->count)
		return;
	into->min_ns = into->count ? MIN(into->min_ns, from->min_ns) : from->min_ns;
	into->max_ns = MAX(into->max_ns, from->max_ns);
	into->count += from->count;
	into->total_ns += from->total_ns;
	VEC_EACH(bucket, &from->buckets) {
		vec_reserve(&into->buckets, into->buckets.len + 1);
		struct bucket *known = into->buckets.items;

		while (at < into->buckets.len && known[at].index < bucket->index)
			at++;
		if (at < into->buckets.len && known[at].index == bucket->index) {
			known[at].count += bucket->count;
			continue;
		}
		memmove(&known[at + 1], &known[at], (into->buckets.len++ - at) * sizeof(*known));
		known[at] = *bucket;
	}
}

uint64_t histogram_quantile_ns(const struct histogram *histogram, double share)
{
	uint64_t seen = 0;

	VEC_EACH(bucket, &histogram->buckets) {
		seen += bucket->count;
		if ((double)seen >= share * (double)histogram->count)
			return middle_ns(histogram, bucket->index);
	}
	return 0;
}

double histogram_variance(const struct histogram *histogram)
{
	double count = (double)histogram->count, squares = 0;

	if (histogram->count < 2)
		return 0;
	VEC_EACH(bucket, &histogram->buckets) {
		double off = (double)middle_ns(histogram, bucket->index) -
			     (double)histogram->total_ns / count;

		squares += off * off * (double)bucket->count;
	}
	return squares / (count - 1);
}
