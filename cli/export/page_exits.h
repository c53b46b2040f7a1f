/* The processes that ended badly, for a page. */
#pragma once

#include "cli/export/page_code.h"

/* Returns {"list": [...], "leftOut": N}, the latest first. The profile must outlive the code. */
json_t *page_exits_to_json(const struct profile *profile, const struct filter *filter,
			   struct page_code *code);
