/* The lines that leak over the whole time of a page, with the stacks that lead to them. */
#pragma once

#include "cli/export/page_samples.h"

/* All zeroes is an empty one. It must outlive the code that it is written to. */
struct page_leaks {
	struct filter filters[WAY_COUNT];
	struct leaks judged[WAY_COUNT];
	struct profile filtered[WAY_COUNT]; /* Only a way that found leaks has one. */
};

/* It reads the job's chunks again, unless no heap was sampled. */
MUST_CHECK bool page_leaks_load(struct page_leaks *leaks, const struct export_job *job,
				struct error *err);
json_t *page_leaks_to_json(const struct page_leaks *leaks, struct page_code *code);
void page_leaks_deinit(struct page_leaks *leaks);
