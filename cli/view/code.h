/*
 * The source files that a profile names, each read once: as the daemon has kept them, or else as
 * their process sees them. A file that may not be the code that ran has no lines, and a line that
 * may not be is empty.
 */
#pragma once

#include "cli/model/kept_source.h"
#include "cli/view/code_text.h"
#include "common/profile/profile.h"

#include <sys/types.h>

struct code {
	line_vec lines; /* none if there is no source to show */
	char *problem;	/* a sentence: why some or all are missing; or NULL */
};

/* All zeroes is an empty one. */
struct code_cache {
	uid_t author; /* who could have forged the profile; root reads no more than they could */
	/* Unless NULL, this gives what the daemon has kept of a file, or leaves `out` empty. */
	void (*find_kept)(void *context, const char *file, struct span span, kept_version_vec *out);
	void *context;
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
