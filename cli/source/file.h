/* A saved .profd file as a source. It may be damaged or hostile. */
#pragma once

#include "cli/source/source.h"

/*
 * Checks the whole file. Damaged chunks are left out, and the recording lists their times. `path`
 * may be a pipe, and "-" is standard input.
 */
MUST_CHECK bool file_open(struct source *source, const char *path, struct error *err);

/* The same for an open file whose header is not read. On success it takes over `fd`. */
MUST_CHECK bool file_adopt(struct source *source, int *fd, const char *path, uid_t author,
			   struct error *err);

/* False unless this is a regular file of at least that size. */
MUST_CHECK bool file_read_start(const char *path, void *out, size_t bytes);
/* Whether this is a regular file that starts as a saved one does. */
bool file_is_saved(const char *path);
