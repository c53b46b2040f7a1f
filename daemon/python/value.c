#include "daemon/python/value.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define DEPTH_MAX 4
#define SHORTEST_ITEM_BYTES 3
#define DOUBLE_DIGITS 17

struct writer {
	const struct objects *objects;
	struct buffer *out;
	size_t end;
};

static void describe(struct writer *w, raddr_t object, unsigned depth);

static size_t room(const struct writer *w)
{
	return w->end > w->out->len ? w->end - w->out->len : 0;
}

static void quote(struct writer *w, const char *data, size_t bytes, bool is_text)
{
	static const char special[] = "\n\r\t\\", letters[] = "nrt\\";
	char mark = memchr(data, '\'', bytes) && !memchr(data, '"', bytes) ? '"' : '\'';

	buffer_printf(w->out, "%s%c", is_text ? "" : "b", mark);
	for (size_t i = 0; i < bytes && room(w); i++) {
		unsigned char byte = (unsigned char)data[i];
		const char *found = byte ? strchr(special, byte) : NULL;

		if (found || data[i] == mark)
			buffer_printf(w->out, "\\%c", found ? letters[found - special] : mark);
		else if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_text))
			buffer_printf(w->out, "\\x%02x", byte);
		else
			buffer_append(w->out, &byte, 1);
	}
	buffer_append(w->out, &mark, 1);
}

static bool describe_string(struct writer *w, raddr_t string)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!object_read_string(w->objects, string, &text))
		return false;
	quote(w, text.data, text.len, true);
	return true;
}

static bool describe_bytes(struct writer *w, raddr_t bytes)
{
	const struct python_offsets *at = &w->objects->python->offsets;
	uint64_t claimed = remote_word(w->objects->mem, bytes + at->object_length);
	size_t length = MIN(claimed, room(w));
	AUTO(mem_release) char *data = xcalloc(length + 1, 1);

	if (!remote_read(w->objects->mem, bytes + at->bytes_data, data, length))
		return false;
	quote(w, data, length, false);
	return true;
}

/* With the fewest digits that give the same number back. */
static bool describe_float(struct writer *w, raddr_t object)
{
	char text[48];
	double value;
	int digits = 0;

	if (!remote_read(w->objects->mem, object + w->objects->python->offsets.float_value, &value,
			 sizeof(value)))
		return false;
	if (!isfinite(value)) {
		buffer_puts(w->out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
		return true;
	}
	do
		snprintf(text, sizeof(text), "%.*e", digits++, value);
	while (digits < DOUBLE_DIGITS && strtod(text, NULL) != value);
	int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);

	if (exponent < -4 || exponent >= DOUBLE_DIGITS - 1)
		buffer_puts(w->out, text);
	else
		buffer_printf(w->out, "%.*f", MAX(digits - 1 - exponent, 1), value);
	return true;
}

static bool describe_integer(struct writer *w, raddr_t object, bool is_bool)
{
	int64_t value;

	if (!object_read_integer(w->objects, object, &value))
		return false;
	if (is_bool)
		buffer_puts(w->out, value ? "True" : "False");
	else
		buffer_printf(w->out, "%" PRId64, value);
	return true;
}

static bool describe_items(struct writer *w, raddr_t object, unsigned depth, enum object_kind kind)
{
	const char *brackets = kind == OBJECT_LIST ? "[]" : kind == OBJECT_TUPLE ? "()" : "{}";
	bool frozen = kind == OBJECT_FROZEN_SET;
	address_vec items = { 0 };
	bool ok = container_items(w->objects, object, room(w) / SHORTEST_ITEM_BYTES + 1, &items);

	if (ok && !items.len && *brackets == '{') {
		buffer_puts(w->out, frozen ? "frozenset()" : "set()");
	} else if (ok) {
		buffer_printf(w->out, "%s%c", frozen ? "frozenset(" : "", brackets[0]);
		for (size_t i = 0; i < items.len && room(w); i++) {
			buffer_puts(w->out, i ? ", " : "");
			describe(w, items.items[i], depth + 1);
		}
		buffer_printf(w->out, "%s%c%s", kind == OBJECT_TUPLE && items.len == 1 ? "," : "",
			      brackets[1], frozen ? ")" : "");
	}
	vec_deinit(&items);
	return ok;
}

static bool describe_dict(struct writer *w, raddr_t dict, unsigned depth)
{
	dict_item_vec items = { 0 };
	bool ok = dict_items(w->objects, dict, room(w) / SHORTEST_ITEM_BYTES + 1, &items);

	buffer_puts(w->out, ok ? "{" : "");
	for (size_t i = 0; ok && i < items.len && room(w); i++) {
		buffer_puts(w->out, i ? ", " : "");
		describe(w, items.items[i].key, depth + 1);
		buffer_puts(w->out, ": ");
		describe(w, items.items[i].value, depth + 1);
	}
	buffer_puts(w->out, ok ? "}" : "");
	vec_deinit(&items);
	return ok;
}

static bool describe_known(struct writer *w, raddr_t object, unsigned depth)
{
	enum object_kind kind = object_kind(w->objects, object);
	char name[TYPE_NAME_MAX_BYTES];

	switch (kind) {
	case OBJECT_NONE:
		buffer_puts(w->out, "None");
		return true;
	case OBJECT_BOOL:
	case OBJECT_INTEGER:
		return describe_integer(w, object, kind == OBJECT_BOOL);
	case OBJECT_FLOAT:
		return describe_float(w, object);
	case OBJECT_STRING:
		return describe_string(w, object);
	case OBJECT_BYTES:
		return describe_bytes(w, object);
	case OBJECT_LIST:
	case OBJECT_TUPLE:
	case OBJECT_SET:
	case OBJECT_FROZEN_SET:
		return depth < DEPTH_MAX && describe_items(w, object, depth, kind);
	case OBJECT_DICT:
		return depth < DEPTH_MAX && describe_dict(w, object, depth);
	case OBJECT_CLASS:
		type_read_name(w->objects, object, name);
		buffer_printf(w->out, "<class '%s'>", name);
		return true;
	default:
		return false;
	}
}

static void describe(struct writer *w, raddr_t object, unsigned depth)
{
	char name[TYPE_NAME_MAX_BYTES];

	if (describe_known(w, object, depth))
		return;
	type_read_name(w->objects, object_type(w->objects, object), name);
	buffer_printf(w->out, "<%s at 0x%" PRIx64 ">", *name ? name : "unreadable", object);
}

void value_describe(const struct objects *objects, raddr_t object, size_t limit_bytes,
		    struct buffer *out)
{
	struct writer w = { objects, out, out->len + limit_bytes };
	size_t start = out->len, end = w.end;

	describe(&w, object, 0);
	if (out->len <= end)
		return;
	while (end > start && ((unsigned char)out->data[end] & 0xc0) == 0x80)
		end--;
	buffer_truncate(out, end);
	buffer_puts(out, "\u2026");
}
