#include "daemon/python/allocators.h"

#include <string.h>

#define DATA_MAX_BYTES ((size_t)64 << 20)
/* From 3.12 the tables are near the start of _PyRuntime, of which a program may have a copy. */
#define RUNTIME_BYTES 16384
#define TABLES_MAX 32
/* A context and the functions; in the debug table, behind a letter. */
#define TABLE_WORDS (1 + ALLOCATOR_FUNCTIONS)
#define DEBUG_WORDS (1 + TABLE_WORDS)

enum domain {
	RAW,
	BUFFERS,
	OBJECTS,
	DOMAIN_COUNT
};

struct words {
	raddr_t start;
	uint64_t *words;
	size_t count;
};

struct finder {
	const struct allocator_search *search;
	struct words regions[2];
	raddr_t debug;
	struct allocator usual[DOMAIN_COUNT];
};

static struct words read_region(const struct allocator_search *search, struct address_range range)
{
	size_t bytes = MIN(range.end - range.start, DATA_MAX_BYTES);
	struct remote_block block = { range.start & ~(raddr_t)7, xcalloc(bytes / 8 + 1, 8), bytes };

	search->mem->read(search->mem, &block, 1);
	struct words region = { block.address, block.data, block.bytes / 8 };

	for (size_t i = 0; search->stand_in_count && i < region.count; i++) {
		// Hooks lie close together, so this spares nearly every word the loop.
		if ((region.words[i] - search->stand_ins[0].hook + 65536) >> 17)
			continue;
		for (size_t j = 0; j < search->stand_in_count; j++)
			if (region.words[i] == search->stand_ins[j].hook)
				region.words[i] = search->stand_ins[j].real;
	}
	return region;
}

/* NULL unless a whole table's words are there. */
static const uint64_t *table_at(const struct finder *finder, raddr_t address)
{
	for (size_t i = 0; i < ARRAY_LEN(finder->regions); i++) {
		const struct words *region = &finder->regions[i];
		uint64_t index = (address - region->start) / 8;

		if (index < region->count && region->count - index >= TABLE_WORDS)
			return region->words + index;
	}
	return NULL;
}

static bool has_own_functions(const struct finder *finder, const uint64_t *table)
{
	for (size_t i = 1; i < TABLE_WORDS; i++)
		if (!range_holds(finder->search->code, table[i]))
			return false;
	return true;
}

static struct allocator allocator_of(const uint64_t *table)
{
	return (struct allocator){ { table[1], table[2], table[3], table[4] } };
}

static bool is_allocator(const uint64_t *table, const struct allocator *allocator)
{
	return !table[0] && table[1] == allocator->functions[0] &&
	       memcmp(table + 1, allocator, sizeof(*allocator)) == 0;
}

static bool find_debug_table(struct finder *finder, const struct words *region)
{
	for (size_t i = 0; i + (size_t)DOMAIN_COUNT * DEBUG_WORDS <= region->count; i++) {
		const uint64_t *words = region->words + i;

		if (words[0] != 'r' || words[DEBUG_WORDS] != 'm' ||
		    words[OBJECTS * DEBUG_WORDS] != 'o' || !has_own_functions(finder, words + 1) ||
		    !has_own_functions(finder, words + OBJECTS * DEBUG_WORDS + 1))
			continue;
		finder->debug = region->start + i * 8;
		for (size_t domain = 0; domain < DOMAIN_COUNT; domain++)
			finder->usual[domain] = allocator_of(words + domain * DEBUG_WORDS + 1);
		return true;
	}
	return false;
}

/* From 3.13, PYTHONMALLOC can choose mimalloc, which shows only in the tables that are in use. */
static void prefer_live_tables(struct finder *finder)
{
	for (size_t domain = BUFFERS; domain < DOMAIN_COUNT; domain++) {
		const uint64_t *table =
			table_at(finder, finder->debug - (DOMAIN_COUNT - domain) * TABLE_WORDS * 8);

		// tracemalloc's context is the table that it has replaced.
		if (table && table[0])
			table = table_at(finder, table[0]);
		if (table && !table[0] && has_own_functions(finder, table))
			finder->usual[domain] = allocator_of(table);
	}
}

static void list_tables(const struct finder *finder, struct allocators *out)
{
	struct address_range debug = { finder->debug,
				       finder->debug + (raddr_t)DOMAIN_COUNT * DEBUG_WORDS * 8 };
	size_t in_use = 0, of_malloc = 0;

	for (const struct words *it = finder->regions; it < finder->regions + 2; it++) {
		for (size_t i = 0; i + TABLE_WORDS <= it->count; i++) {
			const uint64_t *table = it->words + i;
			raddr_t address = it->start + i * 8;
			bool spare = range_holds(debug, address);

			if (!range_holds(finder->search->code, table[1]))
				continue;
			out->has_debug_hooks |=
				range_holds(debug, table[0]) && has_own_functions(finder, table);
			if (is_allocator(table, &finder->usual[RAW])) {
				of_malloc += !spare;
			} else if (out->tables.len < TABLES_MAX &&
				   (is_allocator(table, &out->objects) ||
				    is_allocator(table, &out->buffers))) {
				vec_push(
					&out->tables,
					(struct allocator_table){
						address + 8, !is_allocator(table, &out->objects) });
				in_use += !spare;
			}
		}
	}
	out->is_foreign = !in_use && !out->has_debug_hooks && of_malloc < DOMAIN_COUNT;
}

void allocators_find(const struct allocator_search *search, struct allocators *out)
{
	const struct interpreter *python = search->python;
	struct finder finder = { search, .regions[0] = read_region(search, search->data) };

	*out = (struct allocators){ .is_foreign = true };
	if (!range_holds(search->data, python->runtime) && python->layout->minor >= 12)
		finder.regions[1] = read_region(
			search,
			(struct address_range){ python->runtime, python->runtime + RUNTIME_BYTES });
	if (find_debug_table(&finder, &finder.regions[1]) ||
	    find_debug_table(&finder, &finder.regions[0])) {
		if (python->layout->minor >= 13)
			prefer_live_tables(&finder);
		out->objects = finder.usual[OBJECTS];
		out->buffers = finder.usual[BUFFERS];
		out->is_pymalloc = memcmp(&out->objects, &out->buffers, sizeof(out->objects)) == 0;
		list_tables(&finder, out);
	}
	free(finder.regions[0].words);
	free(finder.regions[1].words);
}
