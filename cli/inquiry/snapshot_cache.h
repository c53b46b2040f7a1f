/* Each user's last census, holders or memory of each process, kept for later commands. */
#pragma once

#include "cli/model/snapshot.h"
#include "common/base/error.h"

#include <stdint.h>

/* Answers are kept apart by their kind, and by whatever narrowed them. */
struct snapshot_cache {
	enum snapshot_kind kind;
	const char *variant; /* may be NULL */
};

/* Returns false if there is none that can be read. The caller owns *out. */
MUST_CHECK bool snapshot_cache_load(struct snapshot_cache cache, int64_t pid, struct snapshot *out);
/* Also removes those of processes that have ended. */
MUST_CHECK bool snapshot_cache_store(struct snapshot_cache cache, const struct snapshot *answer,
				     struct error *err);
