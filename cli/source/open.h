/* Tells from what the user typed which kind of source is meant, and opens it. */
#pragma once

#include "cli/source/source.h"

/* Finds the recording, and has the samples of the last moment stored. */
MUST_CHECK bool source_open(struct source *source, const struct selector *selector,
			    struct error *err);
/* Whether a TARGET is meant as a file, and not as a name. */
bool source_names_file(const char *target);
