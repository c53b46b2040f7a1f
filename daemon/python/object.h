/* Reads plain Python objects. Every length in them is the target's word, and is bounded here. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/map.h"
#include "daemon/python/layout.h"

/* A longer string is cut, and ends in an ellipsis. */
#define STRING_MAX_CHARACTERS 4096

enum object_kind {
	OBJECT_UNREADABLE,
	OBJECT_OTHER,
	OBJECT_CODE,
	OBJECT_FUNCTION,
	OBJECT_TUPLE,
	OBJECT_DICT,
	OBJECT_CELL,
	OBJECT_STRING,
	OBJECT_CLASS,
	OBJECT_NONE,
	OBJECT_BOOL,
	OBJECT_INTEGER,
	OBJECT_FLOAT,
	OBJECT_BYTES,
	OBJECT_LIST,
	OBJECT_SET,
	OBJECT_FROZEN_SET,
};

/* Of a type's flags. A subclass has those of its base. */
#define TYPE_HAS_INLINE_VALUES (UINT64_C(1) << 2) /* from 3.13 */
#define TYPE_HAS_MANAGED_DICT (UINT64_C(1) << 4)  /* from 3.11 */
#define TYPE_IS_ON_HEAP (UINT64_C(1) << 9)
#define TYPE_IS_INTEGER (UINT64_C(1) << 24)
#define TYPE_IS_LIST (UINT64_C(1) << 25)
#define TYPE_IS_TUPLE (UINT64_C(1) << 26)
#define TYPE_IS_STRING (UINT64_C(1) << 28)
#define TYPE_IS_DICT (UINT64_C(1) << 29)
#define TYPE_IS_METACLASS (UINT64_C(1) << 31)

#define TYPE_BASES_MAX 32
#define TYPE_NAME_MAX_BYTES 128

/* The objects of one process, through one view of its memory. */
struct objects {
	struct remote *mem;
	const struct interpreter *python;
	struct map *kinds; /* remembers each type's kind; the caller keeps it with the process */
};

/* Of the exact type: an instance of a subclass is OBJECT_OTHER. */
enum object_kind object_kind(const struct objects *objects, raddr_t object);
enum object_kind object_kind_of_type(const struct objects *objects, raddr_t type);
/* False for anything but a string. */
bool object_is_interned(const struct objects *objects, raddr_t object);

/* Where an object's own members begin. */
static inline uint32_t object_header_bytes(const struct objects *objects)
{
	return objects->python->offsets.object_type + (uint32_t)sizeof(raddr_t);
}

/* 0 if unreadable. */
raddr_t object_type(const struct objects *objects, raddr_t object);
uint64_t object_type_flags(const struct objects *objects, raddr_t object);
/* "Cart" for a class, "collections.deque" for a type written in C; empty if unreadable. */
void type_read_name(const struct objects *objects, raddr_t type, char out[TYPE_NAME_MAX_BYTES]);
/* Whether its type, or one that it takes its layout from, has this name. */
bool object_is_instance(const struct objects *objects, raddr_t object, const char *type_name);

/* Whether it is a str equal to this ASCII text. */
bool object_is_string(const struct objects *objects, raddr_t object, const char *text);
/* False unless it is an int or a bool that fits. */
MUST_CHECK bool object_read_integer(const struct objects *objects, raddr_t integer, int64_t *out);
/* The object in a slot of a frame; 0 if it is empty, or holds a number in place of an object. */
raddr_t object_in_slot(const struct objects *objects, uint64_t slot);

/* Append to `out`. A string becomes text as common/base/text.h describes it. */
MUST_CHECK bool object_read_string(const struct objects *objects, raddr_t string,
				   struct buffer *out);
MUST_CHECK bool object_read_long_string(const struct objects *objects, raddr_t string,
					size_t limit_characters, struct buffer *out);
MUST_CHECK bool object_read_bytes(const struct objects *objects, raddr_t bytes, size_t limit_bytes,
				  struct buffer *out);
