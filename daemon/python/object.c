#include "daemon/python/object.h"

#include "common/base/text.h"

#define STATE_INTERNED 3U
#define KINDS_MAX 4096
#define TYPE_NAME_BYTES 12
#define DIGIT_BITS 30
#define COMPARED_MAX_BYTES 256
/* The bits of a string's state, from where its kind begins. */
#define STATE_KIND 7U
#define STATE_COMPACT 8U
#define STATE_ASCII 16U

static const struct named_kind {
	const char *type_name;
	enum object_kind kind;
} named_kinds[] = {
	{ "code", OBJECT_CODE },     { "function", OBJECT_FUNCTION },
	{ "tuple", OBJECT_TUPLE },   { "dict", OBJECT_DICT },
	{ "cell", OBJECT_CELL },     { "str", OBJECT_STRING },
	{ "NoneType", OBJECT_NONE }, { "bool", OBJECT_BOOL },
	{ "int", OBJECT_INTEGER },   { "float", OBJECT_FLOAT },
	{ "bytes", OBJECT_BYTES },   { "list", OBJECT_LIST },
	{ "set", OBJECT_SET },	     { "frozenset", OBJECT_FROZEN_SET },
};
static const struct named_kind class_kind = { .kind = OBJECT_CLASS };
static const struct named_kind other_kind = { .kind = OBJECT_OTHER };

/* By name, since the addresses of the types are symbols that a binary need not have. */
static const struct named_kind *classify(const struct objects *objects, raddr_t type)
{
	const struct python_offsets *at = &objects->python->offsets;
	char name[TYPE_NAME_BYTES + 1] = "";
	struct remote_block block = { remote_word(objects->mem, type + at->type_name), name,
				      TYPE_NAME_BYTES };

	objects->mem->read(objects->mem, &block, 1);
	if (!block.bytes)
		return NULL;
	uint64_t flags = remote_word(objects->mem, type + at->type_flags);

	for (size_t i = 0; i < ARRAY_LEN(named_kinds) && !(flags & TYPE_IS_ON_HEAP); i++)
		if (text_equal(name, named_kinds[i].type_name))
			return &named_kinds[i];
	return flags & TYPE_IS_METACLASS ? &class_kind : &other_kind;
}

enum object_kind object_kind_of_type(const struct objects *objects, raddr_t type)
{
	const struct named_kind *found = map_get(objects->kinds, type);

	if (!found && type && (found = classify(objects, type))) {
		if (objects->kinds->len >= KINDS_MAX)
			map_deinit(objects->kinds);
		map_put(objects->kinds, type, (void *)found);
	}
	return found ? found->kind : OBJECT_UNREADABLE;
}

enum object_kind object_kind(const struct objects *objects, raddr_t object)
{
	return object_kind_of_type(objects, object_type(objects, object));
}

bool object_is_interned(const struct objects *objects, raddr_t object)
{
	return object_kind(objects, object) == OBJECT_STRING &&
	       remote_word(objects->mem, object + objects->python->offsets.string_state) &
		       STATE_INTERNED;
}

raddr_t object_type(const struct objects *objects, raddr_t object)
{
	if (!object || object % sizeof(raddr_t))
		return 0;
	return remote_word(objects->mem, object + objects->python->offsets.object_type);
}

uint64_t object_type_flags(const struct objects *objects, raddr_t object)
{
	raddr_t type = object_type(objects, object);

	return type ? remote_word(objects->mem, type + objects->python->offsets.type_flags) : 0;
}

void type_read_name(const struct objects *objects, raddr_t type, char out[TYPE_NAME_MAX_BYTES])
{
	struct remote_block block = { remote_word(objects->mem,
						  type + objects->python->offsets.type_name),
				      out, TYPE_NAME_MAX_BYTES - 1 };

	objects->mem->read(objects->mem, &block, 1);
	out[block.bytes] = '\0';
}

bool object_is_instance(const struct objects *objects, raddr_t object, const char *type_name)
{
	raddr_t type = object_type(objects, object);
	char name[TYPE_NAME_MAX_BYTES];

	for (size_t depth = 0; type && depth < TYPE_BASES_MAX; depth++) {
		type_read_name(objects, type, name);
		if (text_equal(name, type_name))
			return true;
		type = remote_word(objects->mem, type + objects->python->offsets.type_base);
	}
	return false;
}

bool object_is_string(const struct objects *objects, raddr_t object, const char *text)
{
	const struct python_offsets *at = &objects->python->offsets;
	size_t len = strlen(text), bytes = at->string_ascii_data + len;
	char data[COMPARED_MAX_BYTES];
	uint64_t claimed;

	if (bytes > sizeof(data) || at->string_length + sizeof(claimed) > bytes ||
	    !remote_read(objects->mem, object, data, bytes))
		return false;
	memcpy(&claimed, data + at->string_length, sizeof(claimed));
	return claimed == len && memcmp(data + at->string_ascii_data, text, len) == 0 &&
	       object_kind(objects, object) == OBJECT_STRING;
}

bool object_read_integer(const struct objects *objects, raddr_t integer, int64_t *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	bool tagged = objects->python->layout->minor >= 12;
	uint32_t digits[3] = { 0 };
	uint64_t size;

	if (!(object_type_flags(objects, integer) & TYPE_IS_INTEGER) ||
	    !remote_read(objects->mem, integer + at->integer_size, &size, sizeof(size)))
		return false;
	bool negative = tagged ? (size & 3) == 2 : (int64_t)size < 0;
	uint64_t count = tagged ? size >> 3 : negative ? -size : size;

	if (count > ARRAY_LEN(digits) ||
	    !remote_read(objects->mem, integer + at->integer_digits, digits,
			 count * sizeof(*digits)) ||
	    (digits[0] | digits[1]) >> DIGIT_BITS || digits[2] >> (63 - 2 * DIGIT_BITS))
		return false;
	int64_t value =
		digits[0] | (int64_t)digits[1] << DIGIT_BITS | (int64_t)digits[2] << 2 * DIGIT_BITS;

	*out = negative ? -value : value;
	return true;
}

raddr_t object_in_slot(const struct objects *objects, uint64_t slot)
{
	if (objects->python->layout->minor < 14)
		return slot;
	return (slot & 3) == 3 ? 0 : slot & ~UINT64_C(3);
}

static void append_character(struct buffer *out, uint32_t point)
{
	// Python holds each byte of a file name that it could not decode as a lone surrogate.
	if (point >= 0xdc80 && point <= 0xdcff)
		*(char *)buffer_extend(out, 1) = (char)(point & 0xff);
	else if (point == 0 || (point >= 0xd800 && point <= 0xdfff) || point > 0x10ffff)
		buffer_printf(out, "\\u%04x", point);
	else
		text_append_code_point(out, point);
}

bool object_read_long_string(const struct objects *objects, raddr_t string, size_t limit_characters,
			     struct buffer *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	uint8_t data[STRING_MAX_CHARACTERS * sizeof(uint32_t)];
	size_t header_bytes =
		MAX(at->string_length + sizeof(uint64_t), at->string_state + sizeof(uint32_t));
	uint64_t claimed;
	uint32_t state;

	if (header_bytes > sizeof(data) || !remote_read(objects->mem, string, data, header_bytes))
		return false;
	memcpy(&claimed, data + at->string_length, sizeof(claimed));
	memcpy(&state, data + at->string_state, sizeof(state));
	if (claimed > INT32_MAX)
		return false;
	state >>= at->string_kind_bit;
	size_t width = state & STATE_KIND, length = MIN(claimed, limit_characters);
	raddr_t from = string + at->string_compact_data;

	if (!(state & STATE_COMPACT))
		from = remote_word(objects->mem, from);
	else if (state & STATE_ASCII)
		from = string + at->string_ascii_data;
	if (width != 1 && width != 2 && width != 4)
		return false;
	buffer_extend(out, 0);
	for (size_t i = 0; i < length; i++) {
		size_t in_piece = i % STRING_MAX_CHARACTERS;
		uint32_t point = 0;

		if (!in_piece && !remote_read(objects->mem, from + i * width, data,
					      MIN(length - i, STRING_MAX_CHARACTERS) * width))
			return false;
		memcpy(&point, data + in_piece * width, width);
		append_character(out, point);
	}
	if (claimed > length)
		buffer_puts(out, "\u2026");
	return true;
}

bool object_read_string(const struct objects *objects, raddr_t string, struct buffer *out)
{
	return object_read_long_string(objects, string, STRING_MAX_CHARACTERS, out);
}

bool object_read_bytes(const struct objects *objects, raddr_t bytes, size_t limit_bytes,
		       struct buffer *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	size_t before = out->len;
	uint64_t claimed;

	if (!remote_read(objects->mem, bytes + at->object_length, &claimed, sizeof(claimed)) ||
	    claimed > limit_bytes)
		return false;
	if (remote_read(objects->mem, bytes + at->bytes_data, buffer_extend(out, claimed), claimed))
		return true;
	buffer_truncate(out, before);
	return false;
}
