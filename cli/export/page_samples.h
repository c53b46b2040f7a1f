/* A series as the page's lists of numbers: its rows, slots, threads, memory and requests. */
#pragma once

#include "cli/export/page_code.h"
#include "cli/export/series.h"

/* The page has a switch for the user's own code, so it gets every stack both ways. */
enum page_way {
	WAY_ALL,
	WAY_MINE,
	WAY_COUNT,
};

extern const char *const page_way_names[WAY_COUNT];

struct page_samples {
	const struct series *series;
	const struct answer *answer;
	struct profile filtered[WAY_COUNT]; /* the series' book, as the query's filter leaves it */
	uint32_t *stacks[WAY_COUNT];	    /* for each row of the book; see filter_apply_tracing */
};

/* The answer's filter, with `mine` as that way has it. */
struct filter page_way_filter(const struct answer *answer, enum page_way way);

/* All zeroes may be given to page_samples_deinit. It must outlive the code that it is written to.
 */
void page_samples_init(struct page_samples *samples, const struct series *series,
		       const struct answer *answer);
void page_samples_write(const struct page_samples *samples, struct page_code *code,
			struct pack *pack, json_t *document);
void page_samples_deinit(struct page_samples *samples);
