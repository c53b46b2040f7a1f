/* Each user's last census of each process, kept from one command to the next. */
#pragma once

#include "cli/model/snapshot.h"
#include "common/base/error.h"

#include <stdint.h>

/* Returns false if there is none that can be read. The caller owns *out. */
MUST_CHECK bool census_cache_load(int64_t pid, struct snapshot *out);
/* Also removes those of processes that have ended. */
MUST_CHECK bool census_cache_store(const struct snapshot *answer, struct error *err);
