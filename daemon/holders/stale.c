#include "daemon/holders/stale.h"

#include "daemon/holders/steps.h"

/* An object with more references than this is no newcomer at its address. */
#define EDGES_MAX 8
#define SUSPECTS_MAX 100000

struct suspect {
	uint32_t edge_count;
	uint32_t *
		moved_edge; /* of a variable that has since been given another object of the type */
};

static struct suspect *suspect_at(const struct graph *graph, const struct map *suspects,
				  uint32_t node)
{
	if (node == NO_NODE || graph->nodes.items[node].unexplained >= 0)
		return NULL;
	struct suspect *suspect = map_get(suspects, (uint64_t)node + 1);

	return suspect && suspect->edge_count <= EDGES_MAX ? suspect : NULL;
}

/* An object that refers to nothing cannot lead a path astray. */
static void find_suspects(const struct graph *graph, struct map *out)
{
	const struct node *nodes = graph->nodes.items;

	for (uint32_t node = 0; node < graph->nodes.len && out->len < SUSPECTS_MAX; node++)
		if (nodes[node].unexplained < 0 &&
		    nodes[node + 1].first_edge > nodes[node].first_edge)
			map_put(out, (uint64_t)node + 1, xcalloc(1, sizeof(struct suspect)));
	for (size_t i = 0; out->len && i < graph->edge_count; i++) {
		struct suspect *suspect = suspect_at(graph, out, graph->edges[i]);

		if (suspect)
			suspect->edge_count++;
	}
}

static void drop(struct graph *graph, uint32_t *edge)
{
	graph->nodes.items[*edge].unexplained++;
	*edge = NO_NODE;
}

static void check_source(struct graph *graph, const struct map *suspects, uint32_t node)
{
	uint32_t *first = graph->edges + graph->nodes.items[node].first_edge;
	AUTO(steps_deinit) step_vec steps = { 0 };

	GRAPH_EACH_EDGE(edge, graph, node)
	if (suspect_at(graph, suspects, *edge))
		vec_push(&steps, (struct step){ *edge, .ordinal = (uint32_t)(edge - first) });
	if (steps.len)
		steps_describe(graph, (struct step_source){ node, NO_NODE }, &steps);
	VEC_EACH(step, &steps) {
		struct suspect *suspect = suspect_at(graph, suspects, step->node);

		if (suspect && step->kind == STEP_GONE)
			drop(graph, first + step->ordinal);
		else if (suspect && step->has_moved)
			suspect->moved_edge = first + step->ordinal;
	}
}

void stale_edges_drop(struct graph *graph)
{
	AUTO(map_deinit_and_free) struct map suspects = { 0 };

	find_suspects(graph, &suspects);
	if (!suspects.len)
		return;
	for (uint32_t node = 0; node < graph->nodes.len; node++)
		check_source(graph, &suspects, node);
	// A new link has been put in front of a chain. The variable had the object first, and keeps
	// it.
	for (uint32_t *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
		const struct suspect *suspect = suspect_at(graph, &suspects, *edge);

		if (suspect && suspect->moved_edge && suspect->moved_edge != edge)
			drop(graph, edge);
	}
}
