/* What a format is drawn for: CPU time, wall time, or any other column that adds up. */
#pragma once

#include "cli/query/answer.h"
#include "common/base/units.h"

/* In nanoseconds, bytes or samples. The metric must be one that adds up. */
uint64_t amount_of(metric_id metric, const struct row *row);
/* "1.25 s", "40 ms", "4.0 MiB" or "12" */
struct short_text amount_text(metric_id metric, double amount);
/* One word for other tools: "cpu", "wall", "touched". */
struct short_text amount_name(metric_id metric);
/* For people: "CPU time", "memory touched". */
const char *amount_title(metric_id metric);
/* "nanoseconds", "bytes" or "count" */
const char *amount_unit(metric_id metric);
/* For formats that want counts: about how many samples, pages or blocks it is. At least 1. */
uint64_t amount_count(const struct answer *answer, uint64_t amount);
/* Which of those they are: "sample", "page" or "block". */
const char *amount_count_noun(metric_id metric);
