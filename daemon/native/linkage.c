#include "daemon/native/linkage.h"

#include "common/base/text.h"
#include "daemon/arch/machine.h"
#include "daemon/native/sections.h"

#include <string.h>
#include <unistd.h>

#define SLOTS_MAX 256

struct scan {
	struct binary *binary;
	struct linkage *linkage;
	uint64_t base;
	struct address_range read_only;
	uint8_t *name_of; /* for each dynamic symbol: its place among the names plus one, or 0 */
	size_t symbol_count;
};

static void read_segments(struct scan *scan)
{
	GElf_Phdr segment;

	for (int i = 0; i < HEADERS_MAX && gelf_getphdr(binary_elf(scan->binary), i, &segment);
	     i++) {
		uint64_t end = segment.p_vaddr + segment.p_memsz;

		// The loader protects whole pages only.
		if (segment.p_type == PT_GNU_RELRO)
			scan->read_only =
				(struct address_range){ segment.p_vaddr,
							end - end % (uint64_t)getpagesize() };
		if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X))
			scan->linkage->code_end = end - scan->base;
	}
}

static void read_build_id(struct scan *scan)
{
	const size_t start = sizeof(GElf_Nhdr) + sizeof(ELF_NOTE_GNU);
	GElf_Shdr header;
	Elf_Scn *section =
		sections_find(binary_elf(scan->binary), ".note.gnu.build-id", SHT_NOTE, &header);
	Elf_Data *note = sections_contents(section, &header);

	if (!note || note->d_size < start + sizeof(scan->linkage->id) ||
	    !(header.sh_flags & SHF_ALLOC))
		return;
	scan->linkage->id_offset = header.sh_addr + start - scan->base;
	memcpy(&scan->linkage->id, (const char *)note->d_buf + start, sizeof(scan->linkage->id));
}

static void read_symbols(struct scan *scan, const char *const *names, size_t count)
{
	GElf_Shdr header;
	Elf_Scn *section = sections_find(binary_elf(scan->binary), NULL, SHT_DYNSYM, &header);
	Elf_Data *table = sections_contents(section, &header);
	GElf_Sym symbol;

	scan->symbol_count = table ? table->d_size / sizeof(symbol) : 0;
	scan->name_of = xcalloc(scan->symbol_count, 1);
	for (size_t i = 0; i < scan->symbol_count && gelf_getsym(table, (int)i, &symbol); i++) {
		const char *name =
			elf_strptr(binary_elf(scan->binary), header.sh_link, symbol.st_name);
		size_t found = 0;

		while (name && found < count &&
		       (name[0] != names[found][0] || !text_equal(name, names[found])))
			found++;
		if (!name || found == count)
			continue;
		struct linkage_symbol *out = &scan->linkage->symbols[found];
		uint64_t offset = symbol.st_value ? symbol.st_value - scan->base : 0;

		scan->name_of[i] = (uint8_t)(found + 1);
		*(symbol.st_shndx == SHN_UNDEF ? &out->stand_in : &out->offset) = offset;
		out->indirect |= GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
	}
}

static void read_relocations(struct scan *scan, Elf_Data *table)
{
	GElf_Rela entry;

	for (int i = 0; table && gelf_getrela(table, i, &entry); i++) {
		uint64_t type = GELF_R_TYPE(entry.r_info), symbol = GELF_R_SYM(entry.r_info);

		if ((type != MACHINE_JUMP_SLOT && type != MACHINE_DATA_SLOT) ||
		    symbol >= scan->symbol_count || !scan->name_of[symbol] || entry.r_offset % 8 ||
		    scan->linkage->slots.len == SLOTS_MAX)
			continue;
		vec_push(&scan->linkage->slots,
			 (struct linkage_slot){ entry.r_offset - scan->base,
						scan->name_of[symbol] - 1U,
						type == MACHINE_JUMP_SLOT,
						range_holds(scan->read_only, entry.r_offset) });
	}
}

struct linkage *linkage_read(struct binary *binary, const char *const *names, size_t count)
{
	struct scan scan = { binary, xcalloc(1, sizeof(struct linkage)),
			     .base = binary_base(binary) };
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	scan.linkage->symbols = xcalloc(count, sizeof(struct linkage_symbol));
	read_segments(&scan);
	read_build_id(&scan);
	read_symbols(&scan, names, count);
	for (size_t i = 0; i < HEADERS_MAX && (section = elf_nextscn(binary_elf(binary), section));
	     i++)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC)
			read_relocations(&scan, sections_contents(section, &header));
	free(scan.name_of);
	return scan.linkage;
}

void linkage_destroy(struct linkage *linkage)
{
	vec_deinit(&linkage->slots);
	free(linkage->symbols);
	free(linkage);
}
