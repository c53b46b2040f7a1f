/*
 * Whether user time is Python's or native. Nothing in the interpreter says so; it follows from
 * whose code lies between the sampled instruction and the evaluation loop, and from whether the
 * bytecode instruction under way is a call.
 */
#pragma once

#include "daemon/native/unwind.h"
#include "daemon/reader/model/image.h"

/* What the leaf frame's instruction is doing, as far as bytecode can tell. */
enum leaf_activity {
	LEAF_NO_CALL,
	LEAF_CALL,	     /* a call that has never been seen to lead to Python code */
	LEAF_CALL_OF_PYTHON, /* one that has; before 3.11, perhaps by way of C, as in sorted(key=)
			      */
};

/* As against the interpreter, and the C library and its like, which work for either. */
bool timekind_is_extension(const struct image *image, const struct module *module);

/* `anchor` is as in struct record_sample. */
bool timekind_is_native(struct image *image, struct shelf *shelf, struct unwinder unwinder,
			raddr_t anchor, enum leaf_activity leaf);
