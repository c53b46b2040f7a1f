/*
 * Finds the tables through which CPython allocates, with no symbol: the table for its debug hooks
 * has a shape of its own, and holds the addresses of the usual functions.
 */
#pragma once

#include "daemon/python/layout.h"
#include "daemon/remote/maps.h"

/* malloc, calloc, realloc and free */
#define ALLOCATOR_FUNCTIONS 4

struct allocator {
	raddr_t functions[ALLOCATOR_FUNCTIONS];
};

/* A table, or a copy of one such as tracemalloc keeps. */
struct allocator_table {
	raddr_t functions; /* the address of the first */
	bool is_buffers;   /* it holds `buffers`, which differs from `objects` */
};

struct allocators {
	struct allocator objects, buffers;
	VEC(struct allocator_table) tables;
	bool is_pymalloc; /* large requests go on to malloc */
	bool has_debug_hooks;
	bool is_foreign; /* objects come neither from one of these tables nor from malloc */
};

/* A pointer that is to be read as another, because it is a hook for that. */
struct stand_in {
	raddr_t hook, real;
};

struct allocator_search {
	struct remote *mem;
	const struct interpreter *python;
	struct address_range code, data; /* of the interpreter */
	const struct stand_in *stand_ins;
	size_t stand_in_count;
};

/* Free `out->tables` afterwards. */
void allocators_find(const struct allocator_search *search, struct allocators *out);
