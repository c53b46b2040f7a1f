/* The versions of a source file that the daemon has kept. See Source in profd-protocol(7). */
#pragma once

#include "cli/model/shape.h"
#include "common/base/buffer.h"

/* A process that ran the version or, with lines, code of that process which may be of another. */
struct kept_run {
	int64_t pid, start_ns, first_line, last_line;
};

struct kept_version {
	shape_memory memory;
	VEC(struct kept_run) processes;
	VEC(struct kept_run) doubts;
	struct buffer text;
};

typedef VEC(struct kept_version) kept_version_vec;

/* Decodes a part of the daemon's reply with the bytes that follow it, and appends the result. */
MUST_CHECK bool kept_version_add(kept_version_vec *versions, const json_t *part, const void *data,
				 size_t bytes, struct error *err);
void kept_version_vec_deinit(kept_version_vec *versions);
