/*
 * The source files that a profile names, each read once, as its process sees them. A file that may
 * not be the code that ran has no lines.
 */
#pragma once

#include "cli/view/code_text.h"
#include "common/profile/profile.h"

#include <sys/types.h>

struct code {
	line_vec lines; /* none if there is no source to show */
	char *problem;	/* a sentence: why there is none; or NULL */
};

/* All zeroes is an empty one. */
struct code_cache {
	uid_t author; /* who could have forged the profile; root reads no more than they could */
	struct intern keys;
	VEC(struct code *) files;
};

/* The cache owns the result. `process` is one that ran the file. */
const struct code *code_get(struct code_cache *cache, const struct profile *profile,
			    const char *file, const struct process *process);
/* Has later calls of code_get give a copy on this host, which the user named, for `file`. */
void code_substitute(struct code_cache *cache, const struct profile *profile, const char *file,
		     const struct process *process, const char *local_path);
void code_cache_deinit(struct code_cache *cache);

/* Empty for a line that the file does not have. */
const char *code_line(const struct code *code, int32_t line);
/* The same, without its indentation. */
const char *code_statement(const struct code *code, int32_t line);
