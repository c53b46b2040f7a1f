#include "daemon/native/sections.h"

#include "common/base/text.h"

/* An old way to compress, whose header cannot be had without reading the section. */
#define ASSUMED_COMPRESSION 8

static const char *name_of(Elf *elf, const GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(elf, &names) == 0
				   ? elf_strptr(elf, names, header->sh_name)
				   : NULL;

	return name ? name : "";
}

Elf_Scn *sections_find(Elf *elf, const char *name, GElf_Word type, GElf_Shdr *out)
{
	Elf_Scn *section = NULL;

	for (size_t i = 0; i < HEADERS_MAX && (section = elf_nextscn(elf, section)); i++)
		if (gelf_getshdr(section, out) &&
		    (name ? text_equal(name_of(elf, out), name) : out->sh_type == type))
			return section;
	return NULL;
}

Elf_Data *sections_contents(Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data =
		section && header->sh_size <= SECTION_MAX_BYTES ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}

static uint64_t bytes_in_memory(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
	uint64_t stored = MIN(header->sh_size, UINT32_MAX);
	GElf_Chdr compression;

	if (text_starts_with(name, ".zdebug_"))
		return stored * ASSUMED_COMPRESSION;
	if (header->sh_flags & SHF_COMPRESSED && stored <= SECTION_MAX_BYTES &&
	    gelf_getchdr(section, &compression))
		return MIN(compression.ch_size, UINT32_MAX);
	return header->sh_flags & SHF_COMPRESSED ? UINT32_MAX : stored;
}

uint64_t sections_debug_bytes(Elf *elf)
{
	Elf_Scn *section = NULL;
	uint64_t bytes = 0;
	GElf_Shdr header;

	for (size_t i = 0; i < HEADERS_MAX && (section = elf_nextscn(elf, section)); i++) {
		const char *name = gelf_getshdr(section, &header) ? name_of(elf, &header) : "";

		if (bytes < UINT32_MAX && strstr(name, "debug_") && header.sh_type != SHT_NOBITS)
			bytes += bytes_in_memory(section, &header, name);
	}
	return bytes;
}
