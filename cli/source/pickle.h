/*
 * Reads a Python pickle, protocols 2 to 5, as plain data. Nothing is imported or called: a class
 * is its two names, and an instance is a list of what would have made it. The input may be hostile.
 */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"
#include "common/base/vec.h"

enum pickle_kind {
	PICKLE_NONE,
	PICKLE_INTEGER,
	PICKLE_TEXT,
	PICKLE_TUPLE,
	PICKLE_CLASS,  /* module and name */
	PICKLE_LIST,   /* this kind and the later ones can grow, and so may hold themselves */
	PICKLE_DICT,   /* keys and values in turn */
	PICKLE_OBJECT, /* class, arguments, and then any state */
};

/* Equal values are the same object. */
struct pickle_value {
	enum pickle_kind kind;
	int64_t number; /* an integer, or an index among the texts, tuples or lists */
};

struct pickle_items {
	const struct pickle_value *items;
	size_t len;
};

struct pickle_slice {
	uint32_t start, len;
};

typedef VEC(struct pickle_value) pickle_vec;

/* All zeroes is an empty one. */
struct pickle {
	struct pickle_value root;
	const uint8_t *data;
	VEC(struct pickle_slice) texts;	 /* of `data` */
	VEC(struct pickle_slice) tuples; /* of `members` */
	pickle_vec members;
	VEC(pickle_vec) lists;
};

#define PICKLE_MAX_BYTES ((size_t)1 << 31)

/* `data` must outlive the pickle, which needs pickle_deinit even after a failure. */
MUST_CHECK bool pickle_parse(struct pickle *pickle, const void *data, size_t bytes,
			     struct error *err);
void pickle_deinit(struct pickle *pickle);

/* Each is empty for a value of another kind. Text is UTF-8 in which surrogates are allowed. */
struct pickle_items pickle_items(const struct pickle *pickle, struct pickle_value value);
struct cursor pickle_text(const struct pickle *pickle, struct pickle_value value);
bool pickle_text_is(const struct pickle *pickle, struct pickle_value value, const char *text);
