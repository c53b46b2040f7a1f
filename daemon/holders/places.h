/*
 * Cuts the tree into *places*: the parts of the heap that are worth a row, each under the path of
 * its *head*. A path goes down through names for as long as much memory lies below, and ends where
 * the memory is spread over the items of a container, or along a chain.
 */
#pragma once

#include "common/base/intern.h"
#include "daemon/holders/tree.h"

#define NO_PLACE UINT32_MAX

enum place_kind {
	PLACE_NAMED,
	PLACE_UNSEEN,
	PLACE_GARBAGE,
	PLACE_FLEETING,
};

struct heap_place {
	const char *path;
	const char *type; /* of its first head; empty for a thread */
	enum place_kind kind;
	uint32_t parent; /* the place that its path leads through, which has a lower number */
	bool has_parts;	 /* it is the parent of some place, so it has only the rest */
	enum role role;	 /* of its first head */
};

/* All zeroes, but for the first two members. */
struct places {
	struct tree *tree;
	const bool *is_counted; /* by traits: whether such objects count; NULL if all do */
	uint64_t least_bytes;	/* what is smaller is not worth a row */
	VEC(struct heap_place) all;
	struct intern paths;
	struct map heads; /* the place of each head on a path, by node; both plus one */
};

void places_choose(struct places *places);
/* Sets the place of every node, and marks the heads. */
void places_assign(struct places *places, uint32_t *out_by_node);
/* The path of the innermost variable or attribute on the way to a node. The caller frees it. */
char *places_name_node(const struct places *places, const uint32_t *by_node, uint32_t node);
/* Gives a place back all the places below it. */
void places_join(struct places *places, const bool *is_whole);
void places_deinit(struct places *places);

static inline bool places_count(const struct places *places, const struct node *node)
{
	return places->is_counted ? places->is_counted[node->traits] : node->size != 0;
}
