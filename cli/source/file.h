/* A saved .profd file as a source. It may be damaged or hostile. */
#pragma once

#include "cli/source/source.h"

/* Checks the whole file. `path` may be a pipe, and "-" is standard input. */
MUST_CHECK bool file_open(struct source *source, const char *path, struct error *err);

/* Whether this is a regular file that starts as a saved one does. */
bool file_is_saved(const char *path);
