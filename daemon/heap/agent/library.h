/* A loaded program or library, read through the same tables that the loader has read. */
#pragma once

#include "daemon/heap/agent/state.h"

#include <link.h>

struct relocations {
	const Elf64_Rela *items;
	size_t count;
};

struct library {
	const struct link_map *map; /* NULL unless it came from the loader's list */
	uint64_t base;
	const Elf64_Dyn *symbols_entry;
	const Elf64_Sym *symbols;
	const char *names;
	const uint16_t *versions;
	const uint32_t *hash, *gnu_hash;
	struct relocations data, calls;
};

struct segments {
	const Elf64_Phdr *items;
	size_t count;
};

void library_from_map(struct library *library, const struct link_map *map);
/* For the loader and the vDSO, whose first bytes the kernel names. */
void library_from_header(struct library *library, uint64_t header);

/* The symbol that an importer which asks for no version gets. It may be undefined, or NULL. */
const Elf64_Sym *library_symbol(const struct library *library, const char *name);
/* NULL unless the library defines it. */
const Elf64_Sym *library_definition(const struct library *library, const char *name);
/* 0 unless the library defines it. */
uint64_t library_address(const struct library *library, const char *name);
/* The bytes of a variable or function. It is empty unless the library defines it. */
struct agent_range library_range(const struct library *library, const char *name);
size_t library_symbol_count(const struct library *library);

/* There are none if its header is not where the library starts. */
struct segments library_segments(const struct library *library);
/* From the first to the last of its segments that have all of these flags. */
struct agent_range library_extent(const struct library *library, uint32_t flags);

ALWAYS_INLINE bool is_same_name(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}
