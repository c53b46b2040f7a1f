/* The JSON of `profctl memory`, which profd-memory(7) describes. */
#pragma once

#include "cli/query/memory.h"

/* The caller owns the result. */
json_t *memory_envelope(const struct memory_account *account, const char *verdict);
