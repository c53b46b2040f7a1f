/*
 * How much each traceback grew over a stretch of time. Of a sampled heap, that is what it allocated
 * less what it freed. Dumps have only live bytes, so the last is set against the first.
 */
#pragma once

#include "cli/query/rss.h"
#include "cli/query/table.h"

struct growth {
	struct profile sum;    /* the chunks since the start */
	struct profile before; /* of dumps: the one at the start */
	struct rss_thinner thinner;
};

struct growth_totals {
	double acquired_bytes, acquired_count; /* by the tracebacks that grew */
	double released_bytes, released_count; /* by those that shrank */
};

void growth_init(struct growth *growth);
void growth_deinit(struct growth *growth);
void growth_add(struct growth *growth, const struct profile *chunk);
/* Moves the start to the end of what has been added. */
void growth_restart(struct growth *growth);

/*
 * Fills a new profile, in which METRIC_GROWTH is right for dumps too. Unless `imports`, the import
 * machinery leaves the stacks, and the bytes by which it grew itself are left out and returned.
 */
double growth_result(const struct growth *growth, bool imports, struct profile *into);
struct growth_totals growth_totals_of(const struct table *table);

static inline double growth_bytes(const uint64_t values[STORED_COLUMN_COUNT])
{
	return (double)values[COLUMN_ALLOC] - (double)values[COLUMN_FREED];
}

static inline double growth_count(const uint64_t values[STORED_COLUMN_COUNT])
{
	return (double)values[COLUMN_ALLOC_COUNT] - (double)values[COLUMN_FREED_COUNT];
}
