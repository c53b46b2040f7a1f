#include "daemon/native/binary.h"

#include "common/base/io.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "daemon/arch/machine.h"
#include "daemon/native/sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#define TEXT_PIECE_BYTES 65536
#define RULES_MAX 32768
#define PAGE_MASK UINT64_C(4095)

/* An entry of the sorted table in .eh_frame_hdr; both count from the table's header. */
struct function_entry {
	int32_t start, description;
};

struct binary {
	int fd;
	void *copy; /* in place of a file */
	Elf *elf;
	uint64_t base;
	struct address_range data;
	GElf_Phdr frame_index;

	bool frames_loaded;
	Dwarf_CFI *frames;
	const struct function_entry *functions;
	size_t function_count;
	struct map rules; /* by address */
};

static void read_segments(struct binary *binary)
{
	GElf_Phdr segment;

	binary->base = UINT64_MAX;
	for (int i = 0; i < HEADERS_MAX && gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME)
			binary->frame_index = segment;
		if (segment.p_type != PT_LOAD)
			continue;
		binary->base = MIN(binary->base, (segment.p_vaddr - segment.p_offset) & ~PAGE_MASK);
		if (!(segment.p_flags & PF_W))
			continue;
		if (!binary->data.end)
			binary->data.start = segment.p_vaddr;
		binary->data.end = segment.p_vaddr + segment.p_memsz;
	}
}

static struct binary *adopt(int fd, Elf *elf, void *copy)
{
	struct binary *binary = xcalloc(1, sizeof(*binary));
	GElf_Ehdr header;

	*binary = (struct binary){ .fd = fd, .elf = elf, .copy = copy };
	if (gelf_getehdr(elf, &header) && header.e_machine == MACHINE_ELF &&
	    header.e_ident[EI_CLASS] == ELFCLASS64) {
		read_segments(binary);
		return binary;
	}
	binary_destroy(binary);
	return NULL;
}

struct binary *binary_create_for_debugging(int fd)
{
	elf_version(EV_CURRENT);
	return adopt(fd, elf_begin(fd, ELF_C_READ, NULL), NULL);
}

struct binary *binary_create(int fd)
{
	struct binary *binary = binary_create_for_debugging(fd);

	if (!binary || binary->base != UINT64_MAX)
		return binary;
	binary_destroy(binary);
	return NULL;
}

struct binary *binary_create_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	// Its section headers come last.
	size_t bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = xmemdup(header, bytes);

	elf_version(EV_CURRENT);
	return adopt(-1, elf_memory(copy, bytes), copy);
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	map_deinit_and_free(&binary->rules);
	if (binary->frames)
		dwarf_cfi_end(binary->frames);
	elf_end(binary->elf);
	fd_release(&binary->fd);
	free(binary->copy);
	free(binary);
}

Elf *binary_elf(const struct binary *binary)
{
	return binary->elf;
}

int64_t binary_modified_s(const struct binary *binary)
{
	struct stat file;

	return fstat(binary->fd, &file) == 0 ? file.st_mtime : 0;
}

uint64_t binary_base(const struct binary *binary)
{
	return binary->base;
}

struct address_range binary_data(const struct binary *binary)
{
	return binary->data;
}

static bool search_symbols(struct binary *binary, GElf_Word type, const char *const *names,
			   size_t count, struct address_range *out)
{
	GElf_Shdr header;
	Elf_Data *table =
		sections_contents(sections_find(binary->elf, NULL, type, &header), &header);
	bool found = false;
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		const char *name = elf_strptr(binary->elf, header.sh_link, symbol.st_name);

		for (size_t j = 0; name && j < count; j++) {
			if (name[0] != names[j][0] || !text_equal(name, names[j]))
				continue;
			out[j] = (struct address_range){ symbol.st_value,
							 symbol.st_value + MAX(symbol.st_size, 1) };
			found = true;
		}
	}
	return found;
}

void binary_find_symbols(struct binary *binary, const char *const *names, size_t count,
			 bool thorough, struct address_range *out)
{
	memset(out, 0, count * sizeof(*out));
	if (!search_symbols(binary, SHT_DYNSYM, names, count, out) && thorough)
		search_symbols(binary, SHT_SYMTAB, names, count, out);
}

uint64_t binary_section_address(struct binary *binary, const char *name)
{
	GElf_Shdr header;

	return sections_find(binary->elf, name, 0, &header) ? header.sh_addr : 0;
}

bool binary_has_text(struct binary *binary, const char *text)
{
	AUTO(mem_release) char *piece = xcalloc(TEXT_PIECE_BYTES, 1);
	size_t len = strlen(text);

	// The pieces overlap, so that none cuts the text in two.
	for (size_t at = 0; at < SECTION_MAX_BYTES; at += TEXT_PIECE_BYTES - len) {
		ssize_t got = pread(binary->fd, piece, TEXT_PIECE_BYTES, (off_t)at);

		if (got <= 0)
			break;
		if (memmem(piece, (size_t)got, text, len))
			return true;
	}
	return false;
}

/* libdw gives a rule's range but not its function's, which the search table has. */
static void load_function_table(struct binary *binary)
{
	static const uint8_t usual_encodings[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4,
						   DW_EH_PE_udata4,
						   DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const size_t header_bytes = 12, bytes = binary->frame_index.p_filesz;

	if (bytes <= header_bytes || bytes > SECTION_MAX_BYTES)
		return;
	Elf_Data *data = elf_getdata_rawchunk(binary->elf, (int64_t)binary->frame_index.p_offset,
					      bytes, ELF_T_WORD);

	if (!data || memcmp(data->d_buf, usual_encodings, sizeof(usual_encodings)) != 0)
		return;
	binary->functions = (const void *)((const char *)data->d_buf + header_bytes);
	binary->function_count = (bytes - header_bytes) / sizeof(struct function_entry);
}

static uint64_t function_at(const struct binary *binary, uint64_t address)
{
	int64_t wanted = (int64_t)(address - binary->frame_index.p_vaddr);
	size_t low = 0, high = binary->function_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (binary->functions[middle].start <= wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? binary->frame_index.p_vaddr + (uint64_t)binary->functions[low - 1].start : 0;
}

struct frame_rule binary_frame_rule(struct binary *binary, uint64_t address)
{
	const struct frame_rule *known = map_get(&binary->rules, address);

	if (known)
		return *known;
	if (!binary->frames_loaded) {
		binary->frames_loaded = true;
		binary->frames = dwarf_getcfi_elf(binary->elf);
		load_function_table(binary);
	}
	struct frame_rule rule = rule_at(binary->frames, address);

	if (rule.cfa.base != BASE_NONE)
		rule.function = function_at(binary, address);
	if (binary->rules.len >= RULES_MAX)
		map_deinit_and_free(&binary->rules);
	if (address)
		map_put(&binary->rules, address, xmemdup(&rule, sizeof(rule)));
	return rule;
}
