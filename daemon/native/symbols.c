#include "daemon/native/symbols.h"

#include "daemon/native/sections.h"

#include <string.h>

/* Of a function's aliases, the public one: `malloc`, and not `__libc_malloc`. Least is best. */
static uint64_t obscurity(const GElf_Sym *symbol, const char *name)
{
	uint64_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;

	return MIN(strspn(name, "_"), 3) * 2 + is_local;
}

bool symbols_load(struct symbols *symbols, struct binary *binary, bool full)
{
	Elf *elf = binary_elf(binary);
	GElf_Shdr header, names_header;
	Elf_Scn *section = sections_find(elf, NULL, full ? SHT_SYMTAB : SHT_DYNSYM, &header);
	Elf_Data *table = sections_contents(section, &header);
	GElf_Sym symbol;

	if (!table || !gelf_getshdr(elf_getscn(elf, header.sh_link), &names_header) ||
	    names_header.sh_size > SECTION_MAX_BYTES)
		return false;
	symbols->binary = binary;
	symbols->names_section = header.sh_link;
	for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
		    !name || !*name)
			continue;
		spans_add(&symbols->functions,
			  (struct code_span){ symbol.st_value, symbol.st_value + symbol.st_size,
					      obscurity(&symbol, name) << 32 | symbol.st_name });
	}
	spans_sort(&symbols->functions);
	return symbols->functions.len > 0;
}

void symbols_deinit(struct symbols *symbols)
{
	vec_deinit(&symbols->functions);
}

const char *symbols_find(const struct symbols *symbols, uint64_t address)
{
	const struct code_span *span = spans_find(&symbols->functions, address);

	return span ? elf_strptr(binary_elf(symbols->binary), symbols->names_section,
				 (uint32_t)span->value)
		    : NULL;
}
