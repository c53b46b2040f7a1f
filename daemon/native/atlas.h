/*
 * Names the code of one binary: by DWARF, its own or a debug file's; failing that by symbol; and
 * failing that by library and offset. Each address is worked out once.
 */
#pragma once

#include "daemon/native/binary.h"
#include "daemon/native/cython.h"

struct atlas;

/* The texts last as long as the atlas. */
struct source_frame {
	const char *name;
	const char *file; /* empty when unknown */
	int32_t line, first_line;
	enum cython_layer layer;
	bool is_nameless; /* it goes by its offset */
};

/* One instruction: the function that holds it, then those that are inlined there. */
struct source_site {
	size_t count; /* 0 in a linker's stub */
	struct source_frame frames[];
};

/* Borrows the binary, which is found at `path`. `budget_bytes` is for the DWARF of all atlases. */
struct atlas *atlas_create(struct binary *binary, const char *path,
			   const struct file_source *source, uint64_t *budget_bytes);
void atlas_destroy(struct atlas *atlas);

/* NULL if it has not been worked out yet. */
const struct source_site *atlas_recall(const struct atlas *atlas, uint64_t address);
/* Valid until the next call. */
const struct source_site *atlas_study(struct atlas *atlas, uint64_t address,
				      const struct file_source *source);
