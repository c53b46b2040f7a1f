/* The holders of some processes, as the JSON that profd-memory(7) describes. */
#pragma once

#include "cli/query/holders.h"

/* At most `limit` rows of each process, or all for 0. The caller owns the result. */
json_t *holders_envelope(const struct holders_table *tables, size_t count, size_t limit);
