/* The sections of an ELF file, within limits. For use inside this folder. */
#pragma once

#include <gelf.h>
#include <stdint.h>

#define SECTION_MAX_BYTES ((size_t)128 << 20)
#define HEADERS_MAX 4096

/* By name if one is given, otherwise by type. */
Elf_Scn *sections_find(Elf *elf, const char *name, GElf_Word type, GElf_Shdr *out);
/* NULL for no section, and for one that is empty or too large. */
Elf_Data *sections_contents(Elf_Scn *section, const GElf_Shdr *header);
/* The memory that libdw would need for the file's DWARF; 0 if it has none. */
uint64_t sections_debug_bytes(Elf *elf);
