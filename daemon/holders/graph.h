/*
 * A process's objects and the references between them, read by the census's walk. An object takes
 * 16 bytes here, and a reference 8 until the graph is linked and 4 afterwards.
 *
 * Reference counts check the graph. A count that the references found do not explain shows that
 * something unseen holds the object, and a doubtful reference that the count has no room for is
 * dropped.
 */
#pragma once

#include "daemon/holders/index.h"
#include "daemon/holders/references.h"
#include "daemon/python/census.h"

/* With these, the graph fits the sandbox's address space. */
#define GRAPH_OBJECTS_MAX 25000000
#define GRAPH_REFERENCES_MAX 100000000
#define GRAPH_RECENT_REGIONS 256

struct node {
	uint32_t first_edge; /* the next node's ends its edges */
	int32_t unexplained; /* the part of its reference count that no edge stands for */
	uint32_t size;	     /* see node_bytes() */
	uint32_t traits : 24;
	bool is_uncounted : 1; /* threads keep parts of its count for themselves */
	bool is_fleeting : 1;  /* only one of two walks saw it */
	bool is_in_source : 1; /* it is a name or a constant of some code */
	bool is_settled : 1;   /* stronger references have explained its whole count */
	bool is_head : 1;      /* these two are for places.c and rows.c */
	bool is_shared : 1;
};

/* A block whose owner is asked for. */
struct probe {
	uint32_t node;	  /* the object in it, or the one whose buffer it is; or NO_NODE */
	bool is_recycled; /* it is of a kind that may have served other objects since it was
			     allocated */
};

struct graph_order {
	struct objects objects;
	struct census_files files;
	int64_t deadline_ns;
	uint32_t objects_max;
	const struct map *probes; /* each struct probe by its address; they are filled in */
	void (*progress)(void *context, uint64_t objects);
	void *context;
};

/* All zeroes, but for `order`. */
struct graph {
	struct graph_order order;
	region_vec regions;
	const struct region *recent_regions[GRAPH_RECENT_REGIONS];
	struct traits_table traits;
	struct node_index index;
	VEC(struct node) nodes;
	uint64_t *candidates; /* until it is linked: addresses, with their strengths */
	uint32_t *edges;      /* afterwards: nodes, or NO_NODE */
	size_t edge_count, edge_capacity;
	uint64_t torn_count; /* of objects whose references could not be read whole */
	bool has_run;	     /* the process ran while it was read, and has been walked twice */
	const struct traits *running_frame;
};

/* Walks the heap. ERR_LIMIT if it is too large. */
MUST_CHECK bool graph_read(struct graph *graph, struct census *out_census, struct error *err);
/*
 * Walks it again, for a process that ran meanwhile. A reference that the first walk read late may
 * lead to an object that was made after the walk had passed its place, and this finds that object.
 */
MUST_CHECK bool graph_catch_up(struct graph *graph, struct error *err);
/* The node of a frame that a thread runs, or NO_NODE. */
uint32_t graph_add_frame(struct graph *graph, raddr_t frame);
/* Turns addresses into edges. Nothing can be added afterwards. */
void graph_link(struct graph *graph);
void graph_deinit(struct graph *graph);

/* Whether the graph has an edge for this reference, even if that edge is NO_NODE. */
bool graph_keeps(struct graph *graph, const struct reference *reference);

#define NODE_SIZE_IN_PAGES (UINT32_C(1) << 31)

static inline uint64_t node_bytes(const struct node *node)
{
	return node->size & NODE_SIZE_IN_PAGES
		       ? (uint64_t)(node->size - NODE_SIZE_IN_PAGES) * SWEEP_PAGE_BYTES
		       : node->size;
}

static inline const struct traits *graph_traits(const struct graph *graph, uint32_t node)
{
	return graph->traits.all.items[graph->nodes.items[node].traits];
}

static inline const uint32_t *graph_edges_of(const struct graph *graph, uint32_t node)
{
	return graph->edges + graph->nodes.items[node].first_edge;
}

/* `edge` is a pointer to each of a node's edges in turn. */
#define GRAPH_EACH_EDGE(edge, graph, node)                                   \
	for (const uint32_t *(edge) = graph_edges_of(graph, node),           \
			    *edge##_end = graph_edges_of(graph, (node) + 1); \
	     (edge) < edge##_end; (edge)++)
