/* Censuses in the JSON envelope. profd-memory(7) describes the members. */
#pragma once

#include "cli/query/census.h"

/* With at most `limit` rows from each table, or all for 0. The caller owns it. */
json_t *census_envelope(const struct census_table *tables, size_t count, size_t limit);
/* The members of `processes` that any walk of a heap has. */
json_t *census_describe_process(const struct snapshot *answer, int64_t previous_ns, bool exact);
