#include "daemon/python/census_type.h"

#include "common/base/text.h"
#include "daemon/python/container.h"

#define TYPE_HAS_MANAGED_WEAKREF (UINT64_C(1) << 3) /* from 3.12 */
#define TYPE_IS_READY (UINT64_C(1) << 12)
#define TYPE_IS_COLLECTED (UINT64_C(1) << 14)
#define METACLASS_DEPTH_MAX 8
#define BASES_MAX 128
#define FIXED_MAX_BYTES (UINT64_C(1) << 30)
#define NAME_MAX_BYTES 200

static const struct {
	const char *type_name;
	enum size_rule rule;
} size_rules[] = {
	{ "tuple", SIZE_TUPLE },
	{ "bytes", SIZE_BYTES },
	{ "int", SIZE_INT },
	{ "str", SIZE_STRING },
	{ "list", SIZE_LIST },
	{ "dict", SIZE_DICT },
	{ "collections.OrderedDict", SIZE_ORDERED_DICT },
	{ "set", SIZE_SET },
	{ "frozenset", SIZE_SET },
	{ "collections.deque", SIZE_DEQUE },
	{ "bytearray", SIZE_BYTEARRAY },
	{ "array.array", SIZE_ARRAY },
	{ "numpy.ndarray", SIZE_NDARRAY },
	{ "frame", SIZE_FRAME },
	{ "generator", SIZE_FRAME },
	{ "coroutine", SIZE_FRAME },
	{ "async_generator", SIZE_FRAME },
	{ "type", SIZE_CLASS },
};

static uint64_t member(struct census_types *types, raddr_t type, uint32_t offset)
{
	return sweep_peek_word(types->sweep, type + offset);
}

/* The type of a type is a metaclass, and so on up to the one that is its own type. */
static bool is_type(struct census_types *types, raddr_t address)
{
	const struct python_offsets *at = &types->objects->python->offsets;

	for (int depth = 0; depth < METACLASS_DEPTH_MAX; depth++) {
		raddr_t metaclass = member(types, address, at->object_type);

		if (!regions_find(types->regions, metaclass) ||
		    !(member(types, metaclass, at->type_flags) & TYPE_IS_METACLASS))
			return false;
		if (metaclass == address)
			return true;
		address = metaclass;
	}
	return false;
}

static bool append_string(const struct objects *objects, raddr_t string, struct buffer *out)
{
	return object_kind(objects, string) == OBJECT_STRING &&
	       object_read_string(objects, string, out);
}

/* A class statement leaves only the last part of the name in tp_name. */
static char *full_name(struct census_types *types, raddr_t type, const char *c_name)
{
	const struct objects *objects = types->objects;
	const struct python_offsets *at = &objects->python->offsets;
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if (!(member(types, type, at->type_flags) & TYPE_IS_ON_HEAP))
		return xstrdup(c_name);
	raddr_t module = dict_find(objects, member(types, type, at->type_dict), "__module__");

	if (!append_string(objects, module, &name) && strchr(c_name, '.'))
		return xstrdup(c_name);
	if (name.len && text_equal(name.data, "builtins"))
		buffer_truncate(&name, 0);
	if (name.len)
		buffer_puts(&name, ".");
	if (!append_string(objects, member(types, type, at->type_qualified_name), &name))
		buffer_puts(&name, c_name);
	return xasprintf("%.*s", NAME_MAX_BYTES, name.data);
}

static enum size_rule find_size_rule(struct census_types *types, raddr_t type)
{
	const struct python_offsets *at = &types->objects->python->offsets;
	char name[TYPE_NAME_MAX_BYTES];

	for (int depth = 0; type && depth < BASES_MAX; depth++) {
		type_read_name(types->objects, type, name);
		// Anyone may call a class "frame"; the built-in one is not on the heap.
		if (strchr(name, '.') || !(member(types, type, at->type_flags) & TYPE_IS_ON_HEAP))
			for (size_t i = 0; i < ARRAY_LEN(size_rules); i++)
				if (text_equal(name, size_rules[i].type_name))
					return size_rules[i].rule;
		type = member(types, type, at->type_base);
	}
	return SIZE_PLAIN;
}

static size_t bytes_before(const struct python_layout *layout, uint64_t flags)
{
	uint64_t managed = (layout->minor >= 11 ? TYPE_HAS_MANAGED_DICT : 0) |
			   (layout->minor >= 12 ? TYPE_HAS_MANAGED_WEAKREF : 0);

	return (size_t)(flags & TYPE_IS_COLLECTED && !layout->free_threaded ? GC_HEADER_BYTES : 0) +
	       (flags & managed ? MANAGED_HEADER_BYTES : 0);
}

static struct census_type *study(struct census_types *types, raddr_t address)
{
	const struct interpreter *python = types->objects->python;
	const struct python_offsets *at = &python->offsets;
	char c_name[TYPE_NAME_MAX_BYTES];

	if (!regions_find(types->regions, address) || !is_type(types, address))
		return NULL;
	uint64_t flags = member(types, address, at->type_flags);
	struct census_type type = {
		.collected = flags & TYPE_IS_COLLECTED,
		.before_bytes = bytes_before(python->layout, flags),
		.fixed_bytes = member(types, address, at->type_bytes),
		.item_bytes = member(types, address, at->type_item_bytes),
	};

	if (type.fixed_bytes < at->object_type + sizeof(raddr_t) ||
	    type.fixed_bytes > FIXED_MAX_BYTES || type.item_bytes > FIXED_MAX_BYTES)
		return NULL;
	type_read_name(types->objects, address, c_name);
	// Before 3.10, functools uses this one type without ever making it ready.
	if (!(flags & TYPE_IS_READY) && !text_equal(c_name, "functools._lru_list_elem"))
		return NULL;
	type.name = full_name(types, address, c_name);
	type.rule = find_size_rule(types, address);
	return xmemdup(&type, sizeof(type));
}

struct census_type *census_type_at(struct census_types *types, raddr_t address)
{
	struct census_type *type = map_get(&types->known, address);
	raddr_t *refused = &types->refused[address / sizeof(raddr_t) % CENSUS_REFUSED_SLOTS];

	if (type || address % sizeof(raddr_t) || *refused == address)
		return type;
	if (types->known.len >= CENSUS_TYPES_MAX)
		types->overflowed = true;
	else if ((type = study(types, address)))
		map_put(&types->known, address, type);
	else
		*refused = address;
	return type;
}

void census_types_deinit(struct census_types *types)
{
	MAP_EACH(slot, &types->known) {
		free(((struct census_type *)slot->value)->name);
		free(slot->value);
	}
	map_deinit(&types->known);
}
