/*
 * How long many things took, in a form that adds up exactly. Each doubling of the duration is cut
 * into 32 buckets, so a quantile is off by at most HISTOGRAM_ERROR of its true value. The count,
 * the total and the extremes are exact. All zeroes is an empty histogram.
 */
#pragma once

#include "common/base/vec.h"

#include <stdint.h>

#define HISTOGRAM_ERROR (1.0 / 64)
/* Enough for any duration that an int64_t holds. */
#define HISTOGRAM_BUCKETS (59 * 32)

struct bucket {
	uint32_t index;
	uint64_t count;
};

struct histogram {
	uint64_t count, total_ns, min_ns, max_ns;
	VEC(struct bucket) buckets; /* those that are not empty, in order */
};

void histogram_deinit(struct histogram *histogram);

/* A negative duration counts as none at all. */
void histogram_add(struct histogram *histogram, int64_t duration_ns);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The shortest duration that at least this share of them do not exceed; 0 if there are none. */
uint64_t histogram_quantile_ns(const struct histogram *histogram, double share);
/* The variance of one duration, in square nanoseconds; 0 for fewer than two. */
double histogram_variance(const struct histogram *histogram);
