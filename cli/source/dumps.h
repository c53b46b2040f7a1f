/*
 * A tracemalloc dump, or a folder of them, as a source: a chunk for each, in order of name, that
 * ends when its file was written. The recording's "dumps" lists their "slot", "file" and "time_ns".
 */
#pragma once

#include "cli/source/source.h"

/* Whether this is a regular file that starts as a pickle does. */
bool dumps_is_pickle(const char *path);
/* Whether it is that, or a folder that holds one. */
bool dumps_are_at(const char *path);

/* Reads and checks all that the selector's target and slot take. */
MUST_CHECK bool dumps_open(struct source *source, const struct selector *selector,
			   struct error *err);
