/* What DWARF says of an address: its line, and the functions that were inlined around it. */
#pragma once

#include "daemon/native/binary.h"

/* Deeper inlining keeps its outer functions. */
#define DEBUGINFO_MAX_SCOPES 48

struct debuginfo;

/* The texts last as long as the debuginfo, and any of them may be NULL. */
struct debug_scope {
	const char *name;	   /* mangled, where the language does that */
	const char *folder, *file; /* the file may be relative to the folder */
	int32_t line, first_line;
};

/*
 * Borrows the binary, which is found at `path`. NULL if it has no DWARF, or more than is left of
 * `budget_bytes`.
 */
struct debuginfo *debuginfo_create(struct binary *binary, const char *path,
				   const struct file_source *source, uint64_t *budget_bytes);
/* Gives back what it took of the budget. */
void debuginfo_destroy(struct debuginfo *info);

/* Outermost first. Returns how many. */
size_t debuginfo_scopes(struct debuginfo *info, uint64_t address,
			struct debug_scope out[DEBUGINFO_MAX_SCOPES]);
