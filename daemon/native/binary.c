#include "daemon/native/binary.h"

#include "common/base/io.h"
#include "common/base/map.h"
#include "common/base/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#define SECTION_MAX_BYTES ((size_t)64 << 20)
#define TEXT_PIECE_BYTES 65536
#define HEADERS_MAX 4096
#define RULES_MAX 32768
#define PAGE_MASK UINT64_C(4095)
#define DWARF_FP 6
#define DWARF_SP 7

/* An entry of the sorted table in .eh_frame_hdr; both count from the table's header. */
struct function_entry {
	int32_t start, description;
};

struct binary {
	int fd;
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

struct binary *binary_create(int fd)
{
	struct binary *binary = xcalloc(1, sizeof(*binary));
	GElf_Ehdr header;

	elf_version(EV_CURRENT);
	binary->fd = fd;
	binary->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (gelf_getehdr(binary->elf, &header) && header.e_machine == EM_X86_64 &&
	    header.e_ident[EI_CLASS] == ELFCLASS64) {
		read_segments(binary);
		if (binary->base != UINT64_MAX)
			return binary;
	}
	binary_destroy(binary);
	return NULL;
}

static void forget_rules(struct binary *binary)
{
	MAP_EACH(slot, &binary->rules)
		free(slot->value);
	map_deinit(&binary->rules);
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	forget_rules(binary);
	if (binary->frames)
		dwarf_cfi_end(binary->frames);
	elf_end(binary->elf);
	fd_release(&binary->fd);
	free(binary);
}

uint64_t binary_base(const struct binary *binary)
{
	return binary->base;
}

struct address_range binary_data(const struct binary *binary)
{
	return binary->data;
}

/* By name if one is given, otherwise by type. */
static Elf_Scn *find_section(struct binary *binary, const char *name, GElf_Word type,
			     GElf_Shdr *out)
{
	Elf_Scn *section = NULL;
	size_t names = 0;

	if (name && elf_getshdrstrndx(binary->elf, &names) < 0)
		return NULL;
	for (size_t i = 0; i < HEADERS_MAX && (section = elf_nextscn(binary->elf, section)); i++) {
		if (!gelf_getshdr(section, out))
			continue;
		const char *found = name ? elf_strptr(binary->elf, names, out->sh_name) : NULL;

		if (name ? found && text_equal(found, name) : out->sh_type == type)
			return section;
	}
	return NULL;
}

static Elf_Data *contents(Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data =
		section && header->sh_size <= SECTION_MAX_BYTES ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}

static bool search_symbols(struct binary *binary, GElf_Word type, const char *const *names,
			   size_t count, struct address_range *out)
{
	GElf_Shdr header;
	Elf_Data *table = contents(find_section(binary, NULL, type, &header), &header);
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

	return find_section(binary, name, 0, &header) ? header.sh_addr : 0;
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

static struct frame_rule work_out_rule(struct binary *binary, uint64_t address)
{
	struct frame_rule rule = { .function = function_at(binary, address) };
	AUTO(mem_release) Dwarf_Frame *frame = NULL;
	Dwarf_Op room[3], *ops;
	size_t count;

	if (!binary->frames || dwarf_cfi_addrframe(binary->frames, address, &frame) != 0 ||
	    dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
	    (ops->number != DWARF_SP && ops->number != DWARF_FP))
		return rule;
	rule.base = ops->number == DWARF_SP ? CFA_FROM_SP : CFA_FROM_FP;
	rule.cfa_offset = (int32_t)ops->number2;
	if (dwarf_frame_register(frame, DWARF_FP, room, &ops, &count) == 0 && count == 2 &&
	    ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
		rule.fp_offset = (int32_t)ops[1].number;
	return rule;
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
	struct frame_rule rule = work_out_rule(binary, address);

	if (binary->rules.len >= RULES_MAX)
		forget_rules(binary);
	if (address)
		map_put(&binary->rules, address, xmemdup(&rule, sizeof(rule)));
	return rule;
}
