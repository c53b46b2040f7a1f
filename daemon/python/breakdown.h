/*
 * Divides a process's anonymous memory by what it is used for, in one walk of the census. Every
 * figure is a part of its PSS, as page_weights.h weighs it, so the figures of processes add up.
 */
#pragma once

#include "daemon/python/census.h"
#include "daemon/python/container.h"
#include "daemon/python/page_weights.h"

/* These add up to the `weight` of all pages. */
struct breakdown {
	uint64_t object_bytes;	   /* their blocks, with the tables and buffers that they own */
	uint64_t other_heap_bytes; /* the other blocks in use */
	uint64_t pymalloc_free_bytes, mimalloc_free_bytes, malloc_free_bytes;
	uint64_t stack_bytes;
	uint64_t library_bytes; /* the variables of the program and its libraries */
	uint64_t unexplained_bytes;
	bool guessed, unfinished; /* as in struct census */
};

/* `stack_pointers` are of any threads whose own is known. */
MUST_CHECK bool breakdown_take(const struct objects *objects, struct census_files files,
			       struct page_weights *weights, const address_vec *stack_pointers,
			       int64_t deadline_ns, struct breakdown *out, struct error *err);
