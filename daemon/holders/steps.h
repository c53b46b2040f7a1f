/*
 * Puts the step from an object to one that it refers to into words, such as ".buffer" or "[0]". The
 * graph does not keep names, so the object is read again, and a step that is no longer there gets
 * no words. Steps hold names from the program's source, and never a key or a value.
 */
#pragma once

#include "daemon/holders/graph.h"

#define STEP_NAME_MAX_BYTES 120

enum step_kind {
	STEP_GONE,     /* the object has changed since the walk */
	STEP_NAME,     /* an attribute, a slot or a global */
	STEP_VARIABLE, /* it says enough without the fields that led to it */
	STEP_INSIDE, /* the target is a part of the same place: a __dict__, or what a cell holds */
	STEP_ITEM,
	STEP_FIELD, /* one that Python code cannot name */
};

struct step {
	uint32_t node;	  /* the target */
	uint32_t ordinal; /* of the edge among those of its source */
	enum step_kind kind;
	char *text;
	bool has_moved; /* the variable is there, but has another object of that type by now */
};

typedef VEC(struct step) step_vec;

/* How the source was reached, which decides what its keys or items mean. */
struct step_source {
	uint32_t node;
	uint32_t owner; /* the object whose __dict__ or closure it is, or NO_NODE */
};

/* Fills in the rest of each step, from `kind` on. They must be in order of ordinal. */
void steps_describe(struct graph *graph, struct step_source source, step_vec *steps);
void steps_deinit(step_vec *steps);
/* The target of a step from `node`, as the source of the next. */
struct step_source step_target(const struct graph *graph, uint32_t node, const struct step *step);

/* These append. False if there is no such string or code at the address. */
MUST_CHECK bool step_read_name(const struct objects *objects, raddr_t string, struct buffer *out);
MUST_CHECK bool step_read_function(const struct objects *objects, raddr_t code, struct buffer *out);
