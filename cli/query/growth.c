#include "cli/query/growth.h"

#include "cli/query/filter.h"
#include "cli/query/footprint.h"
#include "common/base/text.h"

#include <math.h>

void growth_init(struct growth *growth)
{
	*growth = (struct growth){ 0 };
	profile_init(&growth->sum);
	profile_init(&growth->before);
}

void growth_deinit(struct growth *growth)
{
	profile_deinit(&growth->sum);
	profile_deinit(&growth->before);
}

static bool is_dump(const struct profile *profile)
{
	return column_available(COLUMN_LIVE, profile->measured) &&
	       !column_available(COLUMN_ALLOC, profile->measured);
}

void growth_add(struct growth *growth, const struct profile *chunk)
{
	struct profile wanted = *chunk;

	wanted.steps.len = wanted.requests.len = 0;
	profile_merge(is_dump(chunk) && !growth->before.measured ? &growth->before : &growth->sum,
		      &wanted);
	rss_thin(&growth->thinner, &growth->sum, profile_extent(chunk).start_ns);
}

void growth_restart(struct growth *growth)
{
	if (is_dump(&growth->sum)) {
		profile_deinit(&growth->before);
		growth->before = growth->sum;
	} else {
		profile_deinit(&growth->sum);
	}
	profile_init(&growth->sum);
	growth->thinner = (struct rss_thinner){ 0 };
}

/* As if all that was live at the start had been freed, and all at the end allocated. */
static void set_against(struct profile *after, const struct profile *before)
{
	struct profile freed = *before;

	VEC_EACH(row, &after->rows) {
		row->values[COLUMN_ALLOC] = row->values[COLUMN_LIVE];
		row->values[COLUMN_ALLOC_COUNT] = row->values[COLUMN_LIVE_COUNT];
	}
	freed.heaps.len = freed.spans.len = 0;
	freed.rows.items = xcalloc(before->rows.len, sizeof(struct row));
	for (size_t i = 0; i < before->rows.len; i++) {
		const struct row *row = &before->rows.items[i];

		freed.rows.items[i] = (struct row){
			row->stack,
			row->thread,
			{ [COLUMN_FREED] = row->values[COLUMN_LIVE],
			  [COLUMN_FREED_COUNT] = row->values[COLUMN_LIVE_COUNT] },
		};
	}
	profile_merge(after, &freed);
	free(freed.rows.items);
}

double growth_result(const struct growth *growth, bool imports, struct profile *into)
{
	static const char *machinery[] = { "<frozen importlib._bootstrap*", "<frozen zipimport>",
					   "importlib/_bootstrap*.py", "python3*/tracemalloc.py" };
	const struct filter filter = { .exclude = { .items = machinery,
						    .len = imports ? 0 : ARRAY_LEN(machinery) } };
	AUTO(profile_deinit) struct profile all;
	double left_out_bytes = 0;

	profile_init(&all);
	profile_merge(&all, &growth->sum);
	footprint_settle_keeping_last(&all);
	if (is_dump(&all))
		set_against(&all, &growth->before);
	filter_apply(&filter, &all, into);
	VEC_EACH(row, &all.rows)
		left_out_bytes += growth_bytes(row->values);
	VEC_EACH(row, &into->rows) {
		if (frame_is_marker(into, profile_stack(into, row->stack)->frame, FRAME_HIDDEN))
			memset(row->values + COLUMN_ALLOC, 0,
			       (COLUMN_AT_PEAK + 1 - COLUMN_ALLOC) * sizeof(*row->values));
		left_out_bytes -= growth_bytes(row->values);
	}
	return left_out_bytes;
}

struct growth_totals growth_totals_of(const struct table *table)
{
	struct growth_totals totals = { 0 };

	VEC_EACH(row, &table->rows) {
		double bytes = growth_bytes(row->sums.own), count = growth_count(row->sums.own);

		totals.acquired_bytes += fmax(bytes, 0);
		totals.released_bytes += fmax(-bytes, 0);
		totals.acquired_count += fmax(count, 0);
		totals.released_count += fmax(-count, 0);
	}
	return totals;
}
