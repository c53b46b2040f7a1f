/* The words that stand beside a row's numbers: why it waits, and that it leaks or blocks. */
#pragma once

#include "cli/query/answer.h"
#include "common/base/units.h"

/* "LEAK", "BLOCKS" or both; empty for most rows, and for NULL. */
const char *badge_of(const struct answer *answer, const struct table_row *row);

/* The main reason for waiting: "sleep", or "lock 60%" among others; empty if none is known. */
struct short_text badge_wait_reason(const struct answer *answer, const struct sums *sums);
