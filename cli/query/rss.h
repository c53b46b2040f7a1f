/*
 * Memory over time, summed over a profile's processes: RSS, in which shared pages count in each;
 * PSS, in which they count once; or the sampled heap.
 */
#pragma once

#include "common/profile/profile.h"

/* A longer recording has its points further apart. */
#define RSS_POINTS_WANTED 1000

struct rss_point {
	int64_t time_ns;
	uint64_t bytes;
	uint64_t max_bytes; /* since the point before */
};

struct rss {
	const char *name;	      /* "RSS", "PSS" or "heap" */
	VEC(struct rss_point) points; /* none if it was not measured */
	uint64_t bytes, max_bytes;    /* `bytes` is the latest: 0 once every process has exited */
	double growth_bytes_per_s;    /* NAN if too little is recorded to tell */
	bool is_sum;		      /* at some moment, of several processes */
};

void rss_init(struct rss *rss, const struct profile *profile);
/* The same for PSS. It has a point for each of RSS, or none if PSS is unknown anywhere. */
void rss_init_pss(struct rss *rss, const struct profile *profile);
/* The same for the sampled heap. */
void rss_init_heap(struct rss *rss, const struct profile *profile);
void rss_deinit(struct rss *rss);

/* All zeroes is a new one. */
struct rss_thinner {
	size_t kept;
};

/*
 * Call after each merge, so that memory points do not pile up. When there are many, it thins those
 * before `settled_ns` to the peak and the end of each of some hundred slots, so the maxima of the
 * sums stay exact. Later merges must bring nothing from before that time.
 */
void rss_thin(struct rss_thinner *thinner, struct profile *profile, int64_t settled_ns);
/* Leaves only the first and last seconds, and the moments at which the sums were highest. */
void rss_thin_to_peaks(struct profile *profile);
