#include "daemon/python/qualname.h"

#include "common/base/text.h"
#include "daemon/python/container.h"

#define DEPTH_MAX 8
#define ITEMS_MAX 8192
#define WRAPPER_MAX_BYTES 160

/* Up to 3.10. */
struct dict_entry {
	uint64_t hash;
	raddr_t key, value;
};

struct search {
	const struct objects *objects;
	const struct python_offsets *at;
	struct code *code;
	raddr_t globals;
	struct map visited;
	size_t *budget;
	bool found;
};

static void visit(struct search *search, raddr_t object, unsigned depth);

static raddr_t word(const struct search *search, raddr_t object, size_t offset)
{
	return remote_word(search->objects->mem, object + offset);
}

/* NULL if unreadable. */
static void *read_array(const struct search *search, raddr_t address, size_t count, size_t bytes)
{
	void *items = xcalloc(count, bytes);

	if (remote_read(search->objects->mem, address, items, count * bytes))
		return items;
	free(items);
	return NULL;
}

static raddr_t *read_tuple(const struct search *search, raddr_t tuple, size_t *out_count)
{
	*out_count = tuple ? MIN(word(search, tuple, search->at->object_length), ITEMS_MAX) : 0;
	return read_array(search, tuple + search->at->tuple_items, *out_count, sizeof(raddr_t));
}

/* functools.wraps gives a wrapper the name of what it wraps, so the last part must agree. */
static void offer(struct search *search, raddr_t string)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if (object_kind(search->objects, string) != OBJECT_STRING ||
	    !object_read_string(search->objects, string, &name))
		return;
	const char *dot = strrchr(name.data, '.');

	if (!text_equal(dot ? dot + 1 : name.data, search->code->name))
		return;
	free(search->code->name);
	search->code->name = buffer_take(&name);
	search->found = true;
}

static bool spend(struct search *search)
{
	if (search->found || !*search->budget)
		return false;
	--*search->budget;
	return true;
}

/* The compiler puts a nested function's qualified name right after its code. */
static void visit_constants(struct search *search, raddr_t code, unsigned depth)
{
	size_t count;

	if (depth > DEPTH_MAX ||
	    (int32_t)word(search, code, search->at->code_first_line) > search->code->first_line)
		return;
	AUTO(mem_release)
	raddr_t *items = read_tuple(search, word(search, code, search->at->code_constants), &count);

	for (size_t i = 0; items && i < count && spend(search); i++) {
		if (items[i] != search->code->address) {
			if (object_kind(search->objects, items[i]) == OBJECT_CODE)
				visit_constants(search, items[i], depth + 1);
			continue;
		}
		// Equal constants are stored once, so a second lambda shares the first one's name.
		for (size_t step = 1; step < count && spend(search); step++)
			offer(search,
			      items[step == 1 ? (i + 1) % count : (i + count + 1 - step) % count]);
	}
}

static void visit_values(struct search *search, raddr_t dict, unsigned depth)
{
	raddr_t keys = dict ? word(search, dict, search->at->dict_keys) : 0;
	struct dict_keys table;

	if (!keys || !dict_keys_read(search->objects, keys, &table))
		return;
	size_t count = MIN(table.entry_count, ITEMS_MAX);
	raddr_t split = word(search, dict, search->at->dict_values);
	AUTO(mem_release)
	raddr_t *values = split ? read_array(search, split, count, sizeof(raddr_t)) : NULL;
	AUTO(mem_release)
	struct dict_entry *entries = read_array(search, table.entries, count, sizeof(*entries));

	// What a module defines comes after what it imports.
	for (size_t i = count; entries && i > 0 && !search->found; i--)
		visit(search, values ? values[i - 1] : entries[i - 1].value, depth);
}

static void visit_function(struct search *search, raddr_t function, unsigned depth)
{
	const struct python_offsets *at = search->at;
	raddr_t code = word(search, function, at->function_code);
	size_t count;

	if (code == search->code->address)
		offer(search, word(search, function, at->function_name));
	else if (word(search, function, at->function_globals) == search->globals)
		visit_constants(search, code, 0);
	// A decorator's wrapper leads on to the function that it took the place of.
	AUTO(mem_release)
	raddr_t *cells = read_tuple(search, word(search, function, at->function_closure), &count);

	for (size_t i = 0; cells && i < count; i++)
		visit(search, word(search, cells[i], at->object_length), depth + 1);
	visit_values(search, word(search, function, at->function_dict), depth + 1);
}

/* property, staticmethod, lru_cache and their like hold a function, or have one in their dict. */
static void visit_wrapper(struct search *search, raddr_t object, unsigned depth)
{
	raddr_t type = word(search, object, search->at->object_type);
	size_t count = MIN(word(search, type, search->at->type_bytes), WRAPPER_MAX_BYTES) / 8;
	AUTO(mem_release) raddr_t *members = read_array(search, object, count, sizeof(raddr_t));

	for (size_t i = search->at->object_length / 8; members && i < count && spend(search); i++) {
		enum object_kind kind = object_kind(search->objects, members[i]);

		if (kind == OBJECT_FUNCTION)
			visit(search, members[i], depth + 1);
		else if (kind == OBJECT_DICT && depth == 1)
			visit_values(search, members[i], DEPTH_MAX - 1);
	}
}

static void visit(struct search *search, raddr_t object, unsigned depth)
{
	if (!object || depth > DEPTH_MAX || map_get(&search->visited, object) || !spend(search))
		return;
	enum object_kind kind = object_kind(search->objects, object);

	if (kind == OBJECT_FUNCTION || depth < DEPTH_MAX - 1)
		map_put(&search->visited, object, search);
	if (kind == OBJECT_FUNCTION)
		visit_function(search, object, depth);
	else if (depth >= DEPTH_MAX - 1)
		return;
	else if (kind == OBJECT_CLASS &&
		 word(search, object, search->at->type_flags) & TYPE_IS_ON_HEAP)
		visit_values(search, word(search, object, search->at->type_dict), depth + 1);
	else if (kind == OBJECT_OTHER)
		visit_wrapper(search, object, depth);
}

bool qualname_improve(const struct objects *objects, struct code *code, raddr_t globals,
		      size_t *budget)
{
	struct search search = { .objects = objects,
				 .at = &objects->python->offsets,
				 .code = code,
				 .globals = globals,
				 .budget = budget };

	if (!text_equal(code->name, "<module>"))
		visit_values(&search, globals, 0);
	map_deinit(&search.visited);
	return search.found;
}
