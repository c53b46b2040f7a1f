/* Each user's last census of each process, kept from one command to the next. */
#pragma once

#include "common/base/error.h"

#include <jansson.h>
#include <stdint.h>

/* The caller owns it. NULL if there is none that can be read. */
json_t *census_cache_load(int64_t pid);
/* Also removes those of processes that have ended. */
MUST_CHECK bool census_cache_store(int64_t pid, const json_t *answer, struct error *err);
