/*
 * Decodes JSON into a struct, by a table of the struct's members. A member's key and type come
 * from its field, so the compiler refuses a mistyped one.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

#include <jansson.h>
#include <stdint.h>

enum shape_kind {
	SHAPE_TEXT,    /* It is borrowed from the JSON, and is never NULL. */
	SHAPE_INTEGER, /* It is never negative, so that the difference of two cannot overflow. */
	SHAPE_NUMBER,
	SHAPE_FLAG,
	SHAPE_JSON,	/* The field borrows the value as it is. */
	SHAPE_PRESENCE, /* The field says whether the key is there at all. */
	SHAPE_OBJECT,
	SHAPE_LIST, /* The field is a VEC, which must not grow. */
};

/* A table of these ends with an empty one. */
struct shape_member {
	const char *key; /* An empty key stands for the value that the table describes. */
	size_t offset;
	enum shape_kind kind;
	bool optional; /* If it is then missing or null, it reads as empty or zero. */
	const struct shape_member *members; /* These describe an object, or each item of a list. */
	size_t item_bytes;
};

#define SHAPE_FIELD(type, field) (((struct type *)0)->field)
#define SHAPE_AT(type, field, name) .key = (name), .offset = offsetof(struct type, field)

/* Each of these goes between braces, where `.optional = true` may follow it. */
#define SHAPE_VALUE(type, field) \
	SHAPE_AT(type, field, #field), .kind = _Generic(SHAPE_FIELD(type, field), \
		const char *: SHAPE_TEXT, int64_t: SHAPE_INTEGER, double: SHAPE_NUMBER, bool: SHAPE_FLAG)
#define SHAPE_STRUCT(type, field, table) \
	SHAPE_AT(type, field, #field), .kind = SHAPE_OBJECT, .members = (table)
#define SHAPE_ITEMS(type, field, table)         \
	.kind = SHAPE_LIST, .members = (table), \
	.item_bytes = sizeof(typeof(*SHAPE_FIELD(type, field).items))
#define SHAPE_VEC(type, field, table) SHAPE_AT(type, field, #field), SHAPE_ITEMS(type, field, table)
#define SHAPE_HAS(type, field, name) SHAPE_AT(type, field, name), .kind = SHAPE_PRESENCE
#define SHAPE_WHOLE(type, field) SHAPE_AT(type, field, ""), .kind = SHAPE_JSON

/* The memory behind the lists that have been decoded. */
typedef VEC(void *) shape_memory;

/*
 * Passes over keys that the table does not name. A failure leaves `out` partly filled, and reads
 * as: "threads: item 2: tid: expected a whole number".
 */
MUST_CHECK bool shape_decode(const struct shape_member *members, json_t *value, void *out,
			     shape_memory *memory, struct error *err);
/* Does the same, but reads whatever is missing or of the wrong type as empty or zero. */
void shape_salvage(const struct shape_member *members, json_t *value, void *out,
		   shape_memory *memory);
void shape_memory_deinit(shape_memory *memory);
