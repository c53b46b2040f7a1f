#include "cli/model/shape.h"

#include <string.h>

struct decoder {
	shape_memory *memory;
	bool lenient;
	struct error *err;
};

static bool decode(const struct shape_member *members, json_t *value, void *out,
		   struct decoder *decoder);

/* Returns what the value should have been, or NULL if it is that. */
static const char *mismatch(enum shape_kind kind, const json_t *value)
{
	switch (kind) {
	case SHAPE_TEXT:
		return json_is_string(value) ? NULL : "text";
	case SHAPE_INTEGER:
		return json_is_integer(value) ? NULL : "a whole number";
	case SHAPE_NUMBER:
		return json_is_number(value) ? NULL : "a number";
	case SHAPE_FLAG:
		return json_is_boolean(value) ? NULL : "true or false";
	case SHAPE_OBJECT:
		return json_is_object(value) ? NULL : "an object";
	case SHAPE_LIST:
		return json_is_array(value) ? NULL : "a list";
	default:
		return NULL;
	}
}

static bool decode_list(const struct shape_member *member, const json_t *array, void *field,
			struct decoder *decoder)
{
	VEC(char) list = { .len = json_array_size(array) };

	if (list.len) {
		list.items = xcalloc(list.len, member->item_bytes);
		vec_push(decoder->memory, list.items);
	}
	for (size_t i = 0; i < list.len; i++)
		if (!decode(member->members, json_array_get(array, i),
			    list.items + i * member->item_bytes, decoder))
			return wrap(decoder->err, "item %zu", i);
	memcpy(field, &list, sizeof(list));
	return true;
}

static bool decode_member(const struct shape_member *member, json_t *value, void *field,
			  struct decoder *decoder)
{
	switch (member->kind) {
	case SHAPE_TEXT:
		*(const char **)field = json_string_value(value) ?: "";
		break;
	case SHAPE_INTEGER:
		*(int64_t *)field = MAX(json_integer_value(value), 0);
		break;
	case SHAPE_NUMBER:
		*(double *)field = json_number_value(value);
		break;
	case SHAPE_FLAG:
		*(bool *)field = json_is_true(value);
		break;
	case SHAPE_JSON:
		*(json_t **)field = value;
		break;
	case SHAPE_PRESENCE:
		*(bool *)field = value != NULL;
		break;
	case SHAPE_OBJECT:
		return decode(member->members, json_is_object(value) ? value : NULL, field,
			      decoder);
	case SHAPE_LIST:
		return decode_list(member, value, field, decoder);
	}
	return true;
}

static bool decode(const struct shape_member *members, json_t *value, void *out,
		   struct decoder *decoder)
{
	for (const struct shape_member *member = members; member->key; member++) {
		json_t *found = *member->key ? json_object_get(value, member->key) : value;
		// Nothing is required of an optional object that is not there.
		bool excused = decoder->lenient || !value ||
			       (member->optional && (!found || json_is_null(found)));
		const char *expected = excused ? NULL : mismatch(member->kind, found);

		if (expected)
			error_set(decoder->err, ERR_INVALID, "expected %s", expected);
		if (expected ||
		    !decode_member(member, found, (char *)out + member->offset, decoder))
			return *member->key && wrap(decoder->err, "%s", member->key);
	}
	return true;
}

bool shape_decode(const struct shape_member *members, json_t *value, void *out,
		  shape_memory *memory, struct error *err)
{
	return decode(members, value, out, &(struct decoder){ .memory = memory, .err = err });
}

void shape_salvage(const struct shape_member *members, json_t *value, void *out,
		   shape_memory *memory)
{
	decode(members, value, out, &(struct decoder){ .memory = memory, .lenient = true });
}

void shape_memory_deinit(shape_memory *memory)
{
	VEC_EACH(block, memory)
		free(*block);
	vec_deinit(memory);
}
