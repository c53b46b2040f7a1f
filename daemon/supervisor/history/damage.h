/* Finds the damaged chunks of a store. A sandboxed roll-up does the unpacking. */
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

#include <stdint.h>

/* The damaged chunks of one recording. */
struct damage {
	int64_t recording, start_ns, end_ns;
	char name[80];
	size_t chunks;
};

typedef VEC(struct damage) damage_vec;

/* Reads the whole store, which a daemon may have open. ERR_NOT_FOUND if there is none yet. */
MUST_CHECK bool damage_find(const char *folder, damage_vec *out, struct error *err);
