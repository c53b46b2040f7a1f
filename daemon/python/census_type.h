/* Tells whether a word from the heap points to a type, and keeps what a census needs of each. */
#pragma once

#include "daemon/python/object.h"
#include "daemon/remote/sweep.h"

#define CENSUS_TYPES_MAX 500000
#define CENSUS_REFUSED_SLOTS 4096
#define GC_HEADER_BYTES 16
#define MANAGED_HEADER_BYTES 16

/* Whose __sizeof__ a type has inherited. */
enum size_rule {
	SIZE_PLAIN,
	SIZE_TUPLE,
	SIZE_BYTES,
	SIZE_INT,
	SIZE_STRING,
	SIZE_LIST,
	SIZE_DICT,
	SIZE_ORDERED_DICT,
	SIZE_SET,
	SIZE_DEQUE,
	SIZE_BYTEARRAY,
	SIZE_ARRAY,
	SIZE_NDARRAY,
	SIZE_FRAME,
	SIZE_CLASS,
};

struct census_sums {
	uint64_t count, bytes;
	uint64_t tracked; /* of the count, those that the garbage collector follows */
};

static inline void census_sums_add(struct census_sums *into, struct census_sums from)
{
	into->count += from.count;
	into->bytes += from.bytes;
	into->tracked += from.tracked;
}

struct census_type {
	char *name; /* with its module, unless it is built in */
	enum size_rule rule;
	bool collected;
	size_t before_bytes; /* of the headers in front of an instance */
	size_t fixed_bytes, item_bytes;
	struct census_sums sums;
};

/* All zeroes, but for the first three members. */
struct census_types {
	const struct objects *objects;
	struct sweep *sweep;
	const region_vec *regions;
	struct map known; /* by address */
	raddr_t refused[CENSUS_REFUSED_SLOTS];
	bool overflowed; /* there were more than CENSUS_TYPES_MAX */
};

/* NULL unless there is a type at the address. */
struct census_type *census_type_at(struct census_types *types, raddr_t address);
void census_types_deinit(struct census_types *types);
