/* Where the instances of each type keep their references, worked out once for the type. */
#pragma once

#include "daemon/python/census_type.h"

#define WORD sizeof(raddr_t)
/* Fields are looked at this far into an object. */
#define FIELDS_MAX_BYTES 4096

/* What an object holds besides its fields and attributes. */
enum shape {
	SHAPE_PLAIN,
	SHAPE_ITEMS, /* a tuple, or another object whose items follow its fields */
	SHAPE_LIST,
	SHAPE_DICT,
	SHAPE_ORDERED_DICT,
	SHAPE_SET,
	SHAPE_DEQUE,
	SHAPE_SIMPLE_QUEUE,
	SHAPE_NDARRAY,
	SHAPE_BYTEARRAY,
	SHAPE_TIME, /* it has its one field only if it has a zone */
	SHAPE_FRAME,
	SHAPE_GENERATOR,
	SHAPE_RUNNING_FRAME, /* from 3.11, a frame of a thread, which is no object */
};

/* What an object means to the paths that lead through it. */
enum role {
	ROLE_NONE,
	ROLE_MODULE,
	ROLE_CLASS,
	ROLE_FUNCTION,
	ROLE_CELL,
	ROLE_CODE,
	ROLE_EXCEPTION,
	ROLE_TRACEBACK,
	ROLE_CONTEXT_NODE,
	ROLE_TASK,
	ROLE_MACHINERY, /* it refers to much that has a better name elsewhere, as a Thread does */
};

struct traits {
	raddr_t address;
	uint32_t index;
	char *name;
	enum shape shape;
	enum role role;
	bool is_on_heap, is_collected;
	bool is_class_statement; /* Python code has defined it */
	bool has_free_list;	 /* CPython uses its dead instances again without freeing them */
	bool has_attributes, has_inline_values;
	uint32_t fixed_bytes;

	/* Each word in this range may be a reference. The masks count words from the header's end.
	 */
	uint32_t fields_from, fields_to;
	uint64_t sure_words, borrowed_words, passive_words;
	int64_t dict_offset, weak_offset;

	raddr_t shared_keys;
	uint32_t shared_key_count, shared_key_capacity;
};

/* All zeroes is an empty one. */
struct traits_table {
	VEC(struct traits *) all;
	struct map by_address;
};

const struct traits *traits_of(struct traits_table *table, const struct objects *objects,
			       raddr_t address, const struct census_type *type);
/* Adds traits of SHAPE_RUNNING_FRAME, which belong to no type. */
const struct traits *traits_add_running_frame(struct traits_table *table);
void traits_table_deinit(struct traits_table *table);
