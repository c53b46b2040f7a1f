#include "daemon/python/census_size.h"

#include "daemon/python/container.h"

#define WORD sizeof(uint64_t)
#define LENGTH_MAX (UINT64_C(1) << 44)
#define ADDRESS_BITS 47
#define INT_TAG_BITS 3
/* The bits of a string's state, from where its kind begins. */
#define STATE_KIND 7U
#define STATE_COMPACT 8U
#define STATE_ASCII 16U
#define SET_SMALL_SLOTS 8
/* These structures are in no header of CPython's. Members count in words after the object's head.
 */
#define ORDERED_NODE_BYTES (4 * WORD)
#define DEQUE_LEFT_INDEX 3
#define DEQUE_BLOCK_ITEMS 64
#define DEQUE_BLOCK_BYTES ((DEQUE_BLOCK_ITEMS + 2) * WORD)
#define ARRAY_ITEMS 1
#define ARRAY_ALLOCATED 2
#define ARRAY_DESCRIPTOR 3
#define ARRAY_ITEM_MAX_BYTES 16
#define NDARRAY_DATA 0
#define NDARRAY_RANK 1
#define NDARRAY_SHAPE 2
#define NDARRAY_STRIDES 3
#define NDARRAY_FLAGS 6
#define NDARRAY_OWNS_DATA 4U
#define NDARRAY_RANK_MAX 64

static const struct python_offsets *offsets(const struct census_types *types)
{
	return &types->objects->python->offsets;
}

static uint64_t word(const struct specimen *object, size_t offset)
{
	return specimen_member(object, offset, WORD);
}

static uint64_t word_after_head(const struct census_types *types, const struct specimen *object,
				size_t index)
{
	return word(object, offsets(types)->object_type + WORD + index * WORD);
}

static uint64_t magnitude(uint64_t number)
{
	return number >> 63 ? -number : number;
}

/* The size of an array that an object points to, if there is room for it there. */
static size_t array_bytes(const struct census_types *types, raddr_t items, uint64_t count,
			  uint64_t item_bytes)
{
	const struct region *region = regions_find(types->regions, items);
	size_t bytes;

	if (!region || __builtin_mul_overflow(count, item_bytes, &bytes))
		return 0;
	return bytes <= region->range.end - items ? bytes : 0;
}

static uint64_t string_state(const struct census_types *types, const struct specimen *object)
{
	const struct python_offsets *at = offsets(types);

	return specimen_member(object, at->string_state, sizeof(uint32_t)) >> at->string_kind_bit;
}

static size_t string_within(const struct census_types *types, const struct specimen *object)
{
	const struct python_offsets *at = offsets(types);
	uint64_t state = string_state(types, object), width = state & STATE_KIND;
	uint64_t length = word(object, at->string_length);

	if (length > LENGTH_MAX || width == 3 || width > 4 || (state & STATE_COMPACT && !width))
		return 0;
	if (!(state & STATE_COMPACT))
		return at->string_compact_data + WORD;
	return (state & STATE_ASCII ? at->string_ascii_data : at->string_compact_data) +
	       (length + 1) * width;
}

static size_t string_outside(const struct census_types *types, const struct specimen *object)
{
	const struct python_offsets *at = offsets(types);
	uint64_t state = string_state(types, object);
	size_t bytes = 0;

	if (!(state & STATE_COMPACT))
		bytes += array_bytes(types, word(object, at->string_compact_data),
				     word(object, at->string_length) + 1, state & STATE_KIND);
	if (!(state & STATE_ASCII))
		bytes += array_bytes(types, word(object, at->string_utf8),
				     word(object, at->string_utf8_length) + 1, 1);
	return bytes;
}

static uint64_t item_count(const struct census_types *types, const struct specimen *object)
{
	unsigned minor = types->objects->python->layout->minor;
	uint64_t length = word(object, offsets(types)->object_length);

	if (object->type->rule != SIZE_INT)
		return length;
	length = minor >= 12 ? length >> INT_TAG_BITS : magnitude(length);
	return minor >= 11 ? MAX(length, 1) : length;
}

/* A guess needs more proof, since a false one with a great length would hide all behind it. */
static bool is_convincing(const struct census_types *types, const struct specimen *object,
			  size_t bytes)
{
	enum size_rule rule = object->type->rule;
	uint8_t last;

	if (!object->block->guessed || (rule != SIZE_BYTES && rule != SIZE_STRING))
		return true;
	// The hash follows the length. It is -1 or fills its word, as no count or address does.
	return word(object, offsets(types)->object_length + WORD) >> ADDRESS_BITS &&
	       sweep_peek(types->sweep, object->block->address + object->offset + bytes - 1, &last,
			  sizeof(last)) &&
	       !last;
}

size_t census_size_within(const struct census_types *types, const struct specimen *object)
{
	const struct census_type *type = object->type;
	size_t room = object->block->bytes - object->offset, bytes = type->fixed_bytes;
	// From 3.11, a frame's length is known only to its code.
	bool unknown = type->rule == SIZE_FRAME && types->objects->python->layout->minor >= 11;

	if (type->rule == SIZE_STRING) {
		bytes = string_within(types, object);
	} else if (type->item_bytes && !unknown) {
		uint64_t count = item_count(types, object);

		// Nor need an extension keep its length in the usual place.
		if (count <= room / type->item_bytes)
			bytes += count * type->item_bytes;
		else if (type->rule == SIZE_PLAIN && !object->block->guessed)
			unknown = true;
		else
			return 0;
	}
	// A time without a zone is allocated without its last member.
	if (!bytes || bytes > room + WORD || !is_convincing(types, object, bytes))
		return 0;
	return unknown && !object->block->guessed ? room : bytes;
}

static size_t dict_outside(const struct census_types *types, const struct specimen *object)
{
	const struct python_offsets *at = offsets(types);
	raddr_t table = word(object, at->dict_keys);
	struct dict_keys keys;

	if (!dict_keys_read(types->objects, table, &keys))
		return 0;
	size_t bytes = array_bytes(types, word(object, at->dict_values), keys.capacity, WORD);

	// Keys start with a count of the dicts that share them.
	if (sweep_peek_word(types->sweep, table) == 1)
		bytes += array_bytes(types, table, keys.bytes, 1);
	if (object->type->rule == SIZE_ORDERED_DICT && word(object, at->dict_used))
		bytes += array_bytes(types, table, keys.slots, WORD) +
			 MIN(word(object, at->dict_used), keys.slots) * ORDERED_NODE_BYTES;
	return bytes;
}

static size_t set_outside(const struct census_types *types, const struct specimen *object)
{
	uint64_t slots = word(object, offsets(types)->set_mask) + 1;

	if (slots <= SET_SMALL_SLOTS)
		return 0;
	return array_bytes(types, word(object, offsets(types)->set_table), slots, 2 * WORD);
}

static size_t deque_outside(const struct census_types *types, const struct specimen *object)
{
	uint64_t length = word(object, offsets(types)->object_length);
	uint64_t left = word_after_head(types, object, DEQUE_LEFT_INDEX);

	if (length > UINT32_MAX || left > DEQUE_BLOCK_ITEMS)
		return 0;
	return (left + length + DEQUE_BLOCK_ITEMS - 1) / DEQUE_BLOCK_ITEMS * DEQUE_BLOCK_BYTES;
}

static size_t array_outside(const struct census_types *types, const struct specimen *object)
{
	// A descriptor starts with a type code, and the next int is the size of an item.
	uint64_t item_bytes =
		sweep_peek_word(types->sweep, word_after_head(types, object, ARRAY_DESCRIPTOR)) >>
		32;

	if (item_bytes > ARRAY_ITEM_MAX_BYTES)
		return 0;
	return array_bytes(types, word_after_head(types, object, ARRAY_ITEMS),
			   word_after_head(types, object, ARRAY_ALLOCATED), item_bytes);
}

/* By its strides, which lie in the same place in numpy 1 and 2, as the size of an item does not. */
static size_t ndarray_outside(const struct census_types *types, const struct specimen *object)
{
	uint32_t rank = (uint32_t)word_after_head(types, object, NDARRAY_RANK);
	raddr_t data = word_after_head(types, object, NDARRAY_DATA);
	raddr_t shape = word_after_head(types, object, NDARRAY_SHAPE);
	raddr_t strides = word_after_head(types, object, NDARRAY_STRIDES);
	bool owner = word_after_head(types, object, NDARRAY_FLAGS) & NDARRAY_OWNS_DATA;
	size_t data_bytes = 0;

	if (rank > NDARRAY_RANK_MAX)
		return 0;
	for (size_t i = 0; owner && i < rank; i++) {
		uint64_t length = sweep_peek_word(types->sweep, shape + i * WORD);
		size_t span = array_bytes(types, data, length,
					  sweep_peek_word(types->sweep, strides + i * WORD));

		data_bytes = length ? MAX(data_bytes, span) : 0;
		owner = length != 0;
	}
	return 2 * WORD * rank + data_bytes;
}

size_t census_size_outside(const struct census_types *types, const struct specimen *object)
{
	const struct python_offsets *at = offsets(types);

	switch (object->type->rule) {
	case SIZE_STRING:
		return string_outside(types, object);
	case SIZE_LIST:
		return array_bytes(types, word(object, at->list_items),
				   word(object, at->list_capacity), WORD);
	case SIZE_DICT:
	case SIZE_ORDERED_DICT:
		return dict_outside(types, object);
	case SIZE_SET:
		return set_outside(types, object);
	case SIZE_DEQUE:
		return deque_outside(types, object);
	case SIZE_BYTEARRAY:
		return array_bytes(types, word(object, at->bytearray_data),
				   word(object, at->bytearray_capacity), 1);
	case SIZE_ARRAY:
		return array_outside(types, object);
	case SIZE_NDARRAY:
		return ndarray_outside(types, object);
	default:
		return 0;
	}
}
