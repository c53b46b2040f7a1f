/* The stacks of one profile, or of two that are compared, merged from the root by their names. */
#pragma once

#include "cli/query/table.h"

#define CALLTREE_ROOT 0
#define CALLTREE_SIDES 2

/* Each is a string of the tree, made printable; `file` may be a library, or empty for no code. */
struct call_label {
	uint32_t name, file;
	int32_t line;	     /* 0 if lines are not told apart */
	uint32_t native;     /* 1 for native code */
	uint32_t installed;  /* 1 for the standard library, packages and their launchers */
	uint32_t hands_over; /* 1 for a template, or a framework's call of the next middleware */
};

struct call_node {
	uint32_t parent, label, depth;
	uint64_t own[CALLTREE_SIDES], total[CALLTREE_SIDES];
};

struct calltree {
	enum grouping by;  /* what is not code becomes a node below the root */
	const char *label; /* set this for BY_LABEL */
	/* Tells functions apart by name and the last part of the path alone, as releases differ. */
	bool loose;
	struct intern strings, labels, keys;
	VEC(struct call_node) nodes; /* a parent comes before its children */
};

void calltree_init(struct calltree *tree, enum grouping by, bool loose);
void calltree_deinit(struct calltree *tree);
void calltree_add(struct calltree *tree, const struct profile *profile, metric_id metric,
		  unsigned side);

static inline const struct call_label *calltree_label(const struct calltree *tree, uint32_t id)
{
	return intern_get(&tree->labels, id);
}

static inline const char *calltree_string(const struct calltree *tree, uint32_t id)
{
	return intern_get(&tree->strings, id);
}
