#include "daemon/native/debuginfo.h"

#include "common/base/map.h"
#include "common/base/text.h"
#include "daemon/native/debugfile.h"
#include "daemon/native/sections.h"
#include "daemon/native/spans.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#define FILE_MAX_BYTES ((uint64_t)256 << 20)
#define NESTING_MAX 128
/* Entries that one search may look at, and ranges that one entry may have. */
#define SEARCH_MAX_ENTRIES 2000000
#define RANGES_MAX 65536

struct debuginfo {
	Dwarf *dwarf, *shared_dwarf;
	struct binary *shared;
	span_vec units;	      /* each with the offset of its entry */
	struct map functions; /* a span_vec for each unit that has been needed, by that offset */
	uint64_t bytes, *budget_bytes;
};

static Dwarf *begin(struct debuginfo *info, struct binary *binary)
{
	uint64_t bytes = sections_debug_bytes(binary_elf(binary));

	if (!bytes || bytes > MIN(FILE_MAX_BYTES, *info->budget_bytes))
		return NULL;
	info->bytes += bytes;
	*info->budget_bytes -= bytes;
	return dwarf_begin_elf(binary_elf(binary), DWARF_C_READ, NULL);
}

static void add_ranges(span_vec *spans, Dwarf_Die *entry)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	for (size_t i = 0;
	     i < RANGES_MAX && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0; i++)
		spans_add(spans, (struct code_span){ start, end, dwarf_dieoffset(entry) });
}

static void link_shared(struct debuginfo *info, const char *path, const struct file_source *source)
{
	const char *link;
	const void *id;
	ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &link, &id);

	if (id_bytes > 0)
		info->shared = debugfile_find_shared(link, id, (size_t)id_bytes, path, source);
	if (info->shared && (info->shared_dwarf = begin(info, info->shared)))
		dwarf_setalt(info->dwarf, info->shared_dwarf);
}

struct debuginfo *debuginfo_create(struct binary *binary, const char *path,
				   const struct file_source *source, uint64_t *budget_bytes)
{
	struct debuginfo *info = xcalloc(1, sizeof(*info));
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;

	info->budget_bytes = budget_bytes;
	info->dwarf = begin(info, binary);
	if (info->dwarf)
		link_shared(info, path, source);
	// Clang writes no table of the units' addresses, so it is made here.
	while (info->dwarf &&
	       dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0)
		if (entry.addr)
			add_ranges(&info->units, &entry);
	spans_sort(&info->units);
	if (info->units.len)
		return info;
	debuginfo_destroy(info);
	return NULL;
}

void debuginfo_destroy(struct debuginfo *info)
{
	if (!info)
		return;
	MAP_EACH(slot, &info->functions) {
		vec_deinit((span_vec *)slot->value);
		free(slot->value);
	}
	map_deinit(&info->functions);
	vec_deinit(&info->units);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared_dwarf);
	binary_destroy(info->shared);
	*info->budget_bytes += info->bytes;
	free(info);
}

/* A function may lie in a namespace, a class or, as a lambda does, in another function. */
static void index_functions(span_vec *spans, Dwarf_Die *parent, size_t nesting, size_t *budget)
{
	Dwarf_Die entry;

	if (nesting > NESTING_MAX || dwarf_child(parent, &entry) != 0)
		return;
	do {
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_subprogram)
			add_ranges(spans, &entry);
		if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
			index_functions(spans, &entry, nesting + 1, budget);
	} while (*budget && --*budget && dwarf_siblingof(&entry, &entry) == 0);
}

static bool find_function(struct debuginfo *info, Dwarf_Die *unit, uint64_t address, Dwarf_Die *out)
{
	span_vec *spans = map_get(&info->functions, dwarf_dieoffset(unit) + 1);
	size_t budget = SEARCH_MAX_ENTRIES;

	if (!spans) {
		spans = xcalloc(1, sizeof(*spans));
		index_functions(spans, unit, 0, &budget);
		spans_sort(spans);
		map_put(&info->functions, dwarf_dieoffset(unit) + 1, spans);
	}
	const struct code_span *span = spans_find(spans, address);

	return span && dwarf_offdie(info->dwarf, span->value, out);
}

/* Moves on to the function that is inlined at the address, through any blocks around it. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address, size_t nesting, size_t *budget)
{
	Dwarf_Die entry;

	if (nesting > NESTING_MAX || dwarf_child(scope, &entry) != 0)
		return false;
	do {
		int tag = dwarf_tag(&entry);
		Dwarf_Die inner = entry;

		if ((tag == DW_TAG_inlined_subroutine && dwarf_haspc(&entry, address) > 0) ||
		    (tag == DW_TAG_lexical_block &&
		     enter_inlined(&inner, address, nesting + 1, budget))) {
			*scope = inner;
			return true;
		}
	} while (*budget && --*budget && dwarf_siblingof(&entry, &entry) == 0);
	return false;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static int32_t number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) == 0 &&
			       number <= INT32_MAX
		       ? (int32_t)number
		       : 0;
}

/* In C, a linkage name is an internal alias. */
static const char *name_of(Dwarf_Die *function)
{
	const char *linked = text_of(function, DW_AT_linkage_name);

	if (!linked)
		linked = text_of(function, DW_AT_MIPS_linkage_name);
	return linked && (text_starts_with(linked, "_Z") || text_starts_with(linked, "_R"))
		       ? linked
		       : text_of(function, DW_AT_name);
}

static struct debug_scope scope_of(Dwarf_Die *function, const char *folder, const char *file,
				   int32_t line)
{
	const char *declared_in = function ? dwarf_decl_file(function) : NULL;
	struct debug_scope scope = { function ? name_of(function) : NULL, folder, file,
				     .line = MAX(line, 0) };

	if (file && declared_in && text_equal(text_basename(declared_in), text_basename(file)))
		scope.first_line = number_of(function, DW_AT_decl_line);
	return scope;
}

size_t debuginfo_scopes(struct debuginfo *info, uint64_t address,
			struct debug_scope out[DEBUGINFO_MAX_SCOPES])
{
	const struct code_span *span = spans_find(&info->units, address);
	size_t count = 0, budget = SEARCH_MAX_ENTRIES;
	Dwarf_Files *files = NULL;
	Dwarf_Die unit, function;
	int line = 0;

	if (!span || !dwarf_offdie(info->dwarf, span->value, &unit))
		return 0;
	const char *folder = text_of(&unit, DW_AT_comp_dir);
	bool named = find_function(info, &unit, address, &function);

	dwarf_getsrcfiles(&unit, &files, NULL);
	for (Dwarf_Die inner; named; function = inner) {
		inner = function;
		if (!enter_inlined(&inner, address, 0, &budget))
			break;
		const char *file = dwarf_filesrc(files, (size_t)number_of(&inner, DW_AT_call_file),
						 NULL, NULL);

		out[count++] =
			scope_of(&function, folder, file, number_of(&inner, DW_AT_call_line));
		if (count == DEBUGINFO_MAX_SCOPES)
			return count;
	}
	Dwarf_Line *row = dwarf_getsrc_die(&unit, address);

	dwarf_lineno(row, &line);
	out[count++] =
		scope_of(named ? &function : NULL, folder, dwarf_linesrc(row, NULL, NULL), line);
	return count;
}
