/*
 * Gives every object one *parent*, on the shortest way to it from the best kind of root. Modules
 * come first, then the frames of threads, then asyncio's tasks, and last whatever is left.
 */
#pragma once

#include "daemon/holders/graph.h"

/* In place of a parent: why the node is a root. */
#define ROOT_NAMED (NO_NODE - 1)
#define ROOT_UNSEEN (NO_NODE - 2)   /* its count is higher than the references to it */
#define ROOT_GARBAGE (NO_NODE - 3)  /* only cycles keep it, which nothing refers to */
#define ROOT_FLEETING (NO_NODE - 4) /* it was made or freed while the heap was read */

static inline bool is_root_mark(uint32_t parent)
{
	return parent >= ROOT_FLEETING;
}

struct named_root {
	uint32_t node;
	char *name;
};

/* All zeroes, but for `graph`. */
struct tree {
	struct graph *graph;
	VEC(struct named_root) roots;
	uint32_t *parents;
	uint32_t *order; /* every node, after its parent */
};

/* Finds the roots in the process, links the graph and grows the tree. */
void tree_grow(struct tree *tree);
void tree_deinit(struct tree *tree);
