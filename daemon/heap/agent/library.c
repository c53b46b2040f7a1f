#include "daemon/heap/agent/library.h"

#include "daemon/heap/agent/system.h"

#define ELF_MAGIC_WORD 0x464c457f
#define VERSION_IS_HIDDEN 0x8000

/* The parts of a DT_GNU_HASH table. */
struct gnu_hash {
	uint32_t bucket_count, first_symbol;
	const uint32_t *buckets, *chains;
};

static void read_dynamic(struct library *library, const Elf64_Dyn *entry)
{
	size_t relative_count = 0;

	for (; entry && entry->d_tag != DT_NULL; entry++) {
		uint64_t value = entry->d_un.d_val;
		// The loader has added the base already, unless the section is read-only.
		const void *pointer =
			(void *)(value < library->base ? value + library->base : value);

		if (entry->d_tag == DT_SYMTAB) {
			library->symbols_entry = entry;
			library->symbols = pointer;
		}
		library->names = entry->d_tag == DT_STRTAB ? pointer : library->names;
		library->versions = entry->d_tag == DT_VERSYM ? pointer : library->versions;
		library->hash = entry->d_tag == DT_HASH ? pointer : library->hash;
		library->gnu_hash = entry->d_tag == DT_GNU_HASH ? pointer : library->gnu_hash;
		library->data.items = entry->d_tag == DT_RELA ? pointer : library->data.items;
		library->calls.items = entry->d_tag == DT_JMPREL ? pointer : library->calls.items;
		if (entry->d_tag == DT_RELASZ)
			library->data.count = value / sizeof(Elf64_Rela);
		if (entry->d_tag == DT_PLTRELSZ)
			library->calls.count = value / sizeof(Elf64_Rela);
		if (entry->d_tag == DT_RELACOUNT)
			relative_count = value;
	}
	// The first ones name no symbol, and in a large library they are nearly all.
	if (library->data.items && relative_count <= library->data.count) {
		library->data.items += relative_count;
		library->data.count -= relative_count;
	}
}

void library_from_map(struct library *library, const struct link_map *map)
{
	*library = (struct library){ map, .base = map->l_addr };
	read_dynamic(library, map->l_ld);
}

void library_from_header(struct library *library, uint64_t header)
{
	*library = (struct library){ .base = header };
	struct segments segments = library_segments(library);

	for (size_t i = 0; i < segments.count; i++)
		if (segments.items[i].p_type == PT_DYNAMIC)
			read_dynamic(library, (const void *)(header + segments.items[i].p_vaddr));
}

static struct gnu_hash gnu_hash_of(const struct library *library)
{
	const uint32_t *words = library->gnu_hash, *buckets = words + 4 + (size_t)words[2] * 2;

	return (struct gnu_hash){ words[0], words[1], buckets, buckets + words[0] };
}

size_t library_symbol_count(const struct library *library)
{
	if (!library->gnu_hash)
		return library->hash ? library->hash[1] : 0;
	struct gnu_hash table = gnu_hash_of(library);
	uint32_t last = 0;

	for (uint32_t i = 0; i < table.bucket_count; i++)
		last = MAX(last, table.buckets[i]);
	if (last < table.first_symbol)
		return table.first_symbol;
	while (!(table.chains[last - table.first_symbol] & 1))
		last++;
	return (size_t)last + 1;
}

static bool is_named(const struct library *library, size_t index, const char *name)
{
	return is_same_name(library->names + library->symbols[index].st_name, name) &&
	       !(library->versions && library->versions[index] & VERSION_IS_HIDDEN);
}

static const Elf64_Sym *find_by_hash(const struct library *library, const char *name)
{
	struct gnu_hash table = gnu_hash_of(library);
	uint32_t hash = 5381;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	uint32_t index = table.bucket_count ? table.buckets[hash % table.bucket_count] : 0;

	for (; index && index >= table.first_symbol; index++) {
		uint32_t chain = table.chains[index - table.first_symbol];

		if ((chain | 1) == (hash | 1) && is_named(library, index, name))
			return &library->symbols[index];
		if (chain & 1)
			break;
	}
	return NULL;
}

const Elf64_Sym *library_symbol(const struct library *library, const char *name)
{
	if (!library->symbols || !library->names)
		return NULL;
	if (library->gnu_hash)
		return find_by_hash(library, name);
	for (size_t i = library_symbol_count(library); i-- > 0;)
		if (is_named(library, i, name))
			return &library->symbols[i];
	return NULL;
}

const Elf64_Sym *library_definition(const struct library *library, const char *name)
{
	const Elf64_Sym *symbol = library_symbol(library, name);

	return symbol && symbol->st_shndx != SHN_UNDEF ? symbol : NULL;
}

uint64_t library_address(const struct library *library, const char *name)
{
	const Elf64_Sym *symbol = library_definition(library, name);

	return symbol ? library->base + symbol->st_value : 0;
}

struct agent_range library_range(const struct library *library, const char *name)
{
	const Elf64_Sym *symbol = library_definition(library, name);
	uint64_t start = library_address(library, name);

	return (struct agent_range){ start, symbol ? start + symbol->st_size : 0 };
}

struct segments library_segments(const struct library *library)
{
	const struct agent_setup *setup = &LASTING.setup;
	const Elf64_Ehdr *header = (const void *)library->base;

	// Only a program of fixed address has no base.
	if (!library->base && library->map && !library->map->l_prev &&
	    setup->program_headers - setup->loader >= setup->page_bytes)
		return (struct segments){ (const void *)setup->program_headers,
					  setup->program_header_count };
	if (!is_there(library->base, ELF_MAGIC_WORD))
		return (struct segments){ 0 };
	struct segments segments = { (const void *)(library->base + header->e_phoff),
				     header->e_phnum };
	uint64_t end = (uint64_t)(segments.items + segments.count);

	return is_readable((uint64_t)segments.items) && is_readable(end - 4)
		       ? segments
		       : (struct segments){ 0 };
}

struct agent_range library_extent(const struct library *library, uint32_t flags)
{
	struct segments segments = library_segments(library);
	struct agent_range range = { 0 };

	for (size_t i = 0; i < segments.count; i++) {
		const Elf64_Phdr *segment = &segments.items[i];
		uint64_t start = library->base + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags)
			range = (struct agent_range){ range.end ? range.start : start,
						      start + segment->p_memsz };
	}
	return range;
}
