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
};

/* The objects of one process, through one view of its memory. */
struct objects {
	struct remote *mem;
	const struct interpreter *python;
	struct map *kinds; /* remembers each type's kind; the caller keeps it with the process */
};

enum object_kind object_kind(const struct objects *objects, raddr_t object);
enum object_kind object_kind_of_type(const struct objects *objects, raddr_t type);

/* Append to `out`. A string becomes text as common/base/text.h describes it. */
MUST_CHECK bool object_read_string(const struct objects *objects, raddr_t string,
				   struct buffer *out);
MUST_CHECK bool object_read_bytes(const struct objects *objects, raddr_t bytes, size_t limit_bytes,
				  struct buffer *out);
