/* What a frame holds: its variables, and the part of its value stack that is certainly in use. */
#pragma once

#include "daemon/python/code.h"
#include "daemon/python/container.h"

#define VARIABLES_MAX 1024

struct variable {
	raddr_t name, value; /* the value is 0 while it is unbound */
	bool is_argument;
};

typedef VEC(struct variable) variable_vec;

/* Appends one for each slot, in the order of the slots. A cell is looked into. */
MUST_CHECK bool variables_read(const struct objects *objects, const struct captured_frame *frame,
			       variable_vec *out);
/* The value of one, or 0. */
raddr_t variables_find(const struct objects *objects, const struct captured_frame *frame,
		       const char *name);

/* Appends the whole value stack, from the bottom, with whatever earlier instructions left there. */
void variables_stack(const struct objects *objects, const struct captured_frame *frame,
		     address_vec *out);
/* How much of it belongs to the `with`, `try` and `for` blocks around the instruction at `unit`. */
size_t variables_block_depth(const struct objects *objects, const struct captured_frame *frame,
			     size_t unit);
