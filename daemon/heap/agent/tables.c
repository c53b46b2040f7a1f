#include "daemon/heap/agent/tables.h"

#define INTERPRETER LASTING.interpreter
#define FINDINGS LASTING.findings

/* malloc, calloc, realloc and free */
#define FUNCTIONS 4
/* A table has a context and then the functions. In the debug table, each follows a letter. */
#define TABLE_BYTES (8 * (uint64_t)(1 + FUNCTIONS))
#define DEBUG_ROW_BYTES (8 + TABLE_BYTES)
#define DEBUG_TABLE_BYTES (DOMAIN_COUNT * DEBUG_ROW_BYTES)

enum domain {
	RAW,
	BUFFERS,
	OBJECTS,
	DOMAIN_COUNT,
};

struct allocator {
	uint64_t functions[FUNCTIONS];
};

struct search {
	struct agent_range debug;
	struct allocator usual[DOMAIN_COUNT];
	bool has_debug_hooks;
	size_t in_use, of_malloc;
};

static uint64_t slot_of(uint64_t table, size_t function)
{
	return table + 8 + function * 8;
}

/* The function that a pointer stands for, if it is one of the hooks. */
static uint64_t unhooked(uint64_t pointer)
{
	if (pointer - (uint64_t)&agent_header >= AGENT_STATE_OFFSET)
		return pointer;
	for (uint32_t i = 0; i < 2 * FUNCTIONS; i++)
		if (pointer == hook_address(FUNCTION_OBJECT_MALLOC + i) ||
		    (HOOK_SMALL_MALLOC + i <= HOOK_SMALL_REALLOC &&
		     pointer == hook_address(HOOK_SMALL_MALLOC + i)))
			return LASTING.real[FUNCTION_OBJECT_MALLOC + i];
	return pointer;
}

static uint64_t function_in(uint64_t table, size_t function)
{
	return unhooked(word_at(slot_of(table, function)));
}

static struct allocator allocator_of(uint64_t table)
{
	struct allocator allocator;

	for (size_t i = 0; i < FUNCTIONS; i++)
		allocator.functions[i] = function_in(table, i);
	return allocator;
}

static bool could_be_table(uint64_t address)
{
	for (size_t i = 0; i < AGENT_DATA_RANGES; i++)
		if (address % 8 == 0 && is_within(INTERPRETER.data[i], address) &&
		    address + TABLE_BYTES <= INTERPRETER.data[i].end)
			return true;
	return false;
}

static bool has_own_functions(uint64_t table)
{
	for (size_t i = 0; i < FUNCTIONS; i++)
		if (!is_within(INTERPRETER.code, function_in(table, i)))
			return false;
	return true;
}

static bool holds(uint64_t table, const uint64_t functions[FUNCTIONS])
{
	for (size_t i = 0; i < FUNCTIONS; i++)
		if (function_in(table, i) != functions[i])
			return false;
	return !word_at(table);
}

static uint64_t find_debug_table(void)
{
	for (size_t i = 0; i < AGENT_DATA_RANGES; i++) {
		struct agent_range range = INTERPRETER.data[i];

		for (uint64_t at = range.start; at + DEBUG_TABLE_BYTES <= range.end; at += 8)
			if (word_at(at) == 'r' && word_at(at + BUFFERS * DEBUG_ROW_BYTES) == 'm' &&
			    word_at(at + OBJECTS * DEBUG_ROW_BYTES) == 'o' &&
			    has_own_functions(at + 8) &&
			    has_own_functions(at + OBJECTS * DEBUG_ROW_BYTES + 8))
				return at;
	}
	return 0;
}

static struct allocator usual_allocator(uint64_t debug, enum domain domain)
{
	// From 3.13, PYTHONMALLOC can choose mimalloc. That shows only in the tables that are in
	// use, which lie just before the debug table.
	uint64_t live = debug - (DOMAIN_COUNT - domain) * TABLE_BYTES;

	if (INTERPRETER.minor >= 13 && domain != RAW && could_be_table(live)) {
		// tracemalloc's context is the table that it has replaced.
		live = word_at(live) ?: live;
		if (could_be_table(live) && !word_at(live) && has_own_functions(live))
			return allocator_of(live);
	}
	return allocator_of(debug + domain * DEBUG_ROW_BYTES + 8);
}

/* The list only grows, since tracemalloc moves the tables away and back again. */
static void list_table(uint64_t table)
{
	for (size_t i = 0; i < AGENT_TABLES_MAX; i++) {
		if (!LASTING.tables[i] || LASTING.tables[i] == table) {
			LASTING.tables[i] = table;
			return;
		}
	}
}

static void consider(struct search *search, uint64_t table)
{
	bool is_spare = is_within(search->debug, table);

	search->has_debug_hooks |=
		is_within(search->debug, word_at(table)) && has_own_functions(table);
	if (holds(table, search->usual[RAW].functions)) {
		search->of_malloc += !is_spare;
	} else if (holds(table, search->usual[OBJECTS].functions) ||
		   holds(table, search->usual[BUFFERS].functions)) {
		list_table(table);
		search->in_use += !is_spare;
	}
}

/* Lists every table and every copy of one. Returns false if there is no debug table. */
static bool find_tables(struct search *search)
{
	uint64_t debug = find_debug_table();

	*search = (struct search){ .debug = { debug, debug + DEBUG_TABLE_BYTES } };
	for (enum domain domain = RAW; debug && domain < DOMAIN_COUNT; domain++)
		search->usual[domain] = usual_allocator(debug, domain);
	for (size_t i = 0; debug && i < AGENT_DATA_RANGES; i++) {
		struct agent_range range = INTERPRETER.data[i];

		for (uint64_t at = range.start; at + TABLE_BYTES <= range.end; at += 8)
			if (is_within(INTERPRETER.code, function_in(at, 0)))
				consider(search, at);
	}
	if (!search->in_use && !search->has_debug_hooks && search->of_malloc < DOMAIN_COUNT)
		FINDINGS.gaps |= GAP_NO_OBJECTS;
	return debug;
}

static uint64_t listed_table(size_t index)
{
	return index < AGENT_TABLES_MAX ? LASTING.tables[index] : 0;
}

static void hook_table(uint64_t table, bool small_only)
{
	uint32_t first = holds(table, &LASTING.real[FUNCTION_OBJECT_MALLOC])
				 ? FUNCTION_OBJECT_MALLOC
				 : FUNCTION_BUFFER_MALLOC;

	if (!holds(table, &LASTING.real[first]))
		return;
	// The free comes first, so that no sampled block can miss it.
	for (uint32_t i = FUNCTIONS - small_only; i-- > 0;)
		swap_word(slot_of(table, i), LASTING.real[first + i],
			  hook_address((small_only ? HOOK_SMALL_MALLOC : first) + i));
}

void tables_hook(void)
{
	struct search search;
	bool is_pymalloc = true;

	for (size_t i = 0; i < AGENT_TABLES_MAX; i++)
		LASTING.tables[i] = 0;
	LASTING.missed_tables = 0;
	if (!find_tables(&search))
		return;
	for (size_t i = 0; i < FUNCTIONS; i++) {
		LASTING.real[FUNCTION_OBJECT_MALLOC + i] = search.usual[OBJECTS].functions[i];
		LASTING.real[FUNCTION_BUFFER_MALLOC + i] = search.usual[BUFFERS].functions[i];
		is_pymalloc &=
			search.usual[OBJECTS].functions[i] == search.usual[BUFFERS].functions[i];
	}
	bool is_over_malloc = is_pymalloc && INTERPRETER.has_hooked_malloc;

	LASTING.object_limit = is_over_malloc ? PYMALLOC_MAX_BYTES : UINT64_MAX;
	for (size_t i = 0; listed_table(i); i++)
		hook_table(listed_table(i), is_over_malloc && !search.has_debug_hooks);
}

static void unhook_slot(uint64_t slot)
{
	uint64_t pointer = word_at(slot);

	if (unhooked(pointer) != pointer)
		swap_word(slot, pointer, unhooked(pointer));
}

/* Bit N says that listed table N holds some other allocator. */
static uint64_t missed_tables(void)
{
	uint64_t missed = 0;

	for (size_t i = 0; listed_table(i); i++)
		if (word_at(listed_table(i)))
			missed |= UINT64_C(1) << i;
	return missed;
}

/* A tool such as tracemalloc keeps a copy of the table that it replaces. */
static void find_moved_tables(void)
{
	struct search search;

	if (missed_tables() == LASTING.missed_tables)
		return;
	find_tables(&search);
	LASTING.missed_tables = missed_tables();
}

void tables_unhook(void)
{
	find_moved_tables();
	for (size_t i = 0; listed_table(i); i++)
		for (size_t function = 0; function < FUNCTIONS; function++)
			unhook_slot(slot_of(listed_table(i), function));
}
