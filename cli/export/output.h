/* A file that appears whole or not at all. Devices and pipes are written to directly. */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

struct output {
	FILE *file;
	char *path;
	char *temporary; /* NULL when writing directly */
};

/* "-" is standard output. All zeroes may be given to output_deinit. */
MUST_CHECK bool output_open(struct output *output, const char *path, struct error *err);
/* Puts the file in place. Until then, one that was there before is untouched. */
MUST_CHECK bool output_commit(struct output *output, struct error *err);
/* Throws away whatever was not committed. */
void output_deinit(struct output *output);
