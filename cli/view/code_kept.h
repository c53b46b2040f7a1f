/* What the versions of a file that the daemon has kept say about the samples of one profile. */
#pragma once

#include "cli/model/kept_source.h"
#include "common/profile/profile.h"

struct line_range {
	int64_t first, last;
};

struct kept_verdict {
	VEC(const struct kept_version *) ran; /* one for each text that a sampled process ran */
	VEC(struct line_range) doubts;
	bool covers_all; /* no process has samples in the file without having run one of those */
};

struct kept_verdict code_kept_judge(const kept_version_vec *versions, const struct profile *profile,
				    const char *file);
void kept_verdict_deinit(struct kept_verdict *verdict);
