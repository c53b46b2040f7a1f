#include "daemon/holders/traits.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"

#define BIT(word) (UINT64_C(1) << (word))
#define WEAK_REFERENCE_LINKS (BIT(0) | BIT(3) | BIT(4))

/*
 * The types that need more than a look at each field, by their tp_name. A subclass has the entry of
 * its nearest base. Most of these structures are in no header of CPython's.
 */
static const struct known_type {
	const char *name;
	enum shape shape;
	enum role role;
	bool has_no_fields; /* of its own; a subclass may add some */
	bool in_python;
	unsigned free_list_since; /* a minor version, or 0 */
	uint64_t sure_words, borrowed_words, passive_words;
} known_types[] = {
	{ "str", .has_no_fields = true },
	{ "bytes", .has_no_fields = true },
	{ "int", .has_no_fields = true, .free_list_since = 14 },
	{ "float", .has_no_fields = true, .free_list_since = 8 },
	{ "complex", .has_no_fields = true, .free_list_since = 15 },
	{ "decimal.Decimal", .has_no_fields = true },
	{ "tuple", SHAPE_ITEMS, .has_no_fields = true, .free_list_since = 8 },
	{ "list", SHAPE_LIST, .has_no_fields = true, .free_list_since = 8 },
	{ "dict", SHAPE_DICT, .has_no_fields = true, .free_list_since = 8 },
	{ "collections.OrderedDict", SHAPE_ORDERED_DICT, .has_no_fields = true },
	{ "set", SHAPE_SET, .has_no_fields = true },
	{ "frozenset", SHAPE_SET, .has_no_fields = true },
	{ "frozendict", SHAPE_DICT, .has_no_fields = true },
	{ "collections.deque", SHAPE_DEQUE, .has_no_fields = true },
	{ "_queue.SimpleQueue", .shape = SHAPE_SIMPLE_QUEUE },
	{ "bytearray", .shape = SHAPE_BYTEARRAY },
	{ "numpy.ndarray", SHAPE_NDARRAY, .sure_words = BIT(4) | BIT(5) },
	{ "datetime.datetime", .shape = SHAPE_TIME },
	{ "datetime.time", .shape = SHAPE_TIME },
	{ "frame", SHAPE_FRAME, .free_list_since = 8 },
	{ "generator", .shape = SHAPE_GENERATOR },
	{ "coroutine", .shape = SHAPE_GENERATOR },
	{ "async_generator", .shape = SHAPE_GENERATOR },
	{ "method", .role = ROLE_MACHINERY, .free_list_since = 14 },
	{ "builtin_function_or_method", .role = ROLE_MACHINERY, .free_list_since = 14 },
	{ "module", .role = ROLE_MODULE },
	{ "type", .role = ROLE_CLASS },
	{ "function", .role = ROLE_FUNCTION },
	{ "cell", .role = ROLE_CELL, .sure_words = BIT(0) },
	{ "code", .role = ROLE_CODE },
	{ "BaseException", .role = ROLE_EXCEPTION,
	  .sure_words = BIT(1) | BIT(2) | BIT(3) | BIT(4) },
	{ "traceback", .role = ROLE_TRACEBACK, .sure_words = BIT(0) },
	{ "hamt_array_node", .role = ROLE_CONTEXT_NODE },
	{ "hamt_bitmap_node", SHAPE_ITEMS, ROLE_CONTEXT_NODE, .has_no_fields = true },
	{ "hamt_collision_node", SHAPE_ITEMS, ROLE_CONTEXT_NODE, .has_no_fields = true },
	{ "ContextVar", .borrowed_words = BIT(2) },
	{ "_contextvars.ContextVar", .borrowed_words = BIT(2) },
	{ "weakref", .borrowed_words = WEAK_REFERENCE_LINKS },
	{ "weakproxy", .borrowed_words = WEAK_REFERENCE_LINKS },
	{ "weakcallableproxy", .borrowed_words = WEAK_REFERENCE_LINKS },
	{ "weakref.ReferenceType", .borrowed_words = WEAK_REFERENCE_LINKS },
	{ "weakref.ProxyType", .borrowed_words = WEAK_REFERENCE_LINKS },
	{ "weakref.CallableProxyType", .borrowed_words = WEAK_REFERENCE_LINKS },
	{ "memoryview", .borrowed_words = BIT(6) },
	// The list of a cache owns each link once, though two neighbours point to it.
	{ "functools._lru_list_elem", .sure_words = BIT(3) | BIT(4), .borrowed_words = BIT(0) },
	{ "functools._lru_cache_wrapper", .borrowed_words = BIT(0) },
	// A thread's state has one of these for each threading.local, which empties it as it dies.
	{ "_thread._localdummy", .passive_words = BIT(0) },
	{ "_asyncio.Task", .role = ROLE_TASK },
	{ "_asyncio.Future", .role = ROLE_MACHINERY },
	{ "uvloop.loop.Loop", .role = ROLE_MACHINERY },
	{ "BaseEventLoop", .role = ROLE_MACHINERY, .in_python = true },
	{ "Thread", .role = ROLE_MACHINERY, .in_python = true },
};

static uint64_t member(const struct objects *objects, raddr_t type, uint32_t offset)
{
	return remote_word(objects->mem, type + offset);
}

/* Anyone may call a class "frame"; the built-in one is not on the heap. */
static const struct known_type *find_known(const struct objects *objects, raddr_t type)
{
	bool on_heap = member(objects, type, objects->python->offsets.type_flags) & TYPE_IS_ON_HEAP;
	char name[TYPE_NAME_MAX_BYTES];

	type_read_name(objects, type, name);
	for (size_t i = 0; i < ARRAY_LEN(known_types); i++)
		if (text_equal(name, known_types[i].name) &&
		    (strchr(name, '.') || on_heap == known_types[i].in_python))
			return &known_types[i];
	return NULL;
}

static void inherit(struct traits *traits, const struct objects *objects)
{
	const struct python_offsets *at = &objects->python->offsets;
	const struct known_type *known = NULL;
	raddr_t base = traits->address;

	for (size_t depth = 0; !(known = find_known(objects, base)); depth++)
		if (depth == TYPE_BASES_MAX || !(base = member(objects, base, at->type_base)))
			return;
	traits->shape = known->shape;
	traits->role = known->role;
	traits->sure_words = known->sure_words;
	traits->borrowed_words = known->borrowed_words;
	traits->passive_words = known->passive_words;
	traits->has_free_list = base == traits->address && known->free_list_since &&
				known->free_list_since <= objects->python->layout->minor;
	if (!known->has_no_fields)
		return;
	// What a subclass adds to an object of variable size lies behind the items.
	uint64_t base_bytes = member(objects, base, at->type_bytes);

	traits->fields_from = (uint32_t)MIN(base_bytes, traits->fields_to);
	if (known->shape != SHAPE_DEQUE && member(objects, base, at->type_item_bytes))
		traits->fields_to = traits->fields_from;
}

/* The fields of frames and generators end where the frame's own data begin. */
static void end_before_frame(struct traits *traits, const struct interpreter *python)
{
	const struct python_offsets *at = &python->offsets;
	bool is_inline = layout_has_inline_frames(python->layout);

	if (traits->shape == SHAPE_FRAME)
		traits->fields_to =
			is_inline ? at->frame_object_frame + 2 * (uint32_t)WORD : at->frame_stack;
	else if (traits->shape == SHAPE_GENERATOR && is_inline)
		traits->fields_to = at->generator_frame;
}

static void add_members(struct traits *traits, const struct objects *objects)
{
	type_member_vec members = { 0 };

	type_members(objects, traits->address, &members);
	VEC_EACH(it, &members) {
		uint64_t word = (it->offset - object_header_bytes(objects)) / WORD;

		traits->sure_words |= word < 64 ? BIT(word) : 0;
	}
	vec_deinit(&members);
}

static void add_attributes(struct traits *traits, const struct objects *objects, uint64_t flags)
{
	const struct python_offsets *at = &objects->python->offsets;
	unsigned minor = objects->python->layout->minor;
	bool is_managed = minor >= 11 && flags & TYPE_HAS_MANAGED_DICT;
	struct dict_keys keys;

	traits->has_attributes = is_managed || traits->dict_offset;
	traits->has_inline_values = minor >= 13 && flags & TYPE_HAS_INLINE_VALUES;
	if (!is_managed || !traits->is_on_heap)
		return;
	traits->shared_keys = member(objects, traits->address, at->type_shared_keys);
	if (traits->shared_keys && dict_keys_read(objects, traits->shared_keys, &keys)) {
		traits->shared_key_count = (uint32_t)MIN(keys.entry_count, UINT8_MAX);
		traits->shared_key_capacity = (uint32_t)MIN(keys.capacity, UINT8_MAX);
	}
}

static struct traits *add(struct traits_table *table, struct traits traits)
{
	traits.index = (uint32_t)table->all.len;
	return vec_push(&table->all, xmemdup(&traits, sizeof(traits)));
}

const struct traits *traits_of(struct traits_table *table, const struct objects *objects,
			       raddr_t address, const struct census_type *type)
{
	const struct python_offsets *at = &objects->python->offsets;
	struct traits *traits = map_get(&table->by_address, address);

	if (traits)
		return traits;
	uint64_t flags = member(objects, address, at->type_flags);
	char c_name[TYPE_NAME_MAX_BYTES];

	type_read_name(objects, address, c_name);
	traits = add(table,
		     (struct traits){
			     .address = address,
			     .name = xstrdup(type->name),
			     .is_on_heap = flags & TYPE_IS_ON_HEAP,
			     .is_collected = type->collected,
			     .is_class_statement = flags & TYPE_IS_ON_HEAP && !strchr(c_name, '.'),
			     .fixed_bytes = (uint32_t)type->fixed_bytes,
			     .fields_from = object_header_bytes(objects),
			     .fields_to = (uint32_t)MIN(type->fixed_bytes, FIELDS_MAX_BYTES),
			     .dict_offset = (int64_t)member(objects, address, at->type_dict_offset),
			     .weak_offset = (int64_t)member(objects, address, at->type_weak_offset),
		     });
	inherit(traits, objects);
	end_before_frame(traits, objects->python);
	add_members(traits, objects);
	add_attributes(traits, objects, flags);
	map_put(&table->by_address, address, traits);
	return traits;
}

const struct traits *traits_add_running_frame(struct traits_table *table)
{
	return add(table, (struct traits){ .name = xstrdup(""), .shape = SHAPE_RUNNING_FRAME });
}

void traits_table_deinit(struct traits_table *table)
{
	VEC_EACH(traits, &table->all) {
		free((*traits)->name);
		free(*traits);
	}
	vec_deinit(&table->all);
	map_deinit(&table->by_address);
}
