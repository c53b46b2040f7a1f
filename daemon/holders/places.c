#include "daemon/holders/places.h"

#include "common/base/text.h"
#include "daemon/holders/steps.h"

/* A place has at least this much, and at least this part of the heap. */
#define LEAST_BYTES ((uint64_t)32 << 10)
#define LEAST_DIVISOR 2000
#define DEPTH_MAX 32
#define NAMING_STEPS 8
/* A type that comes this often within so many steps down makes a chain or a tree. */
#define CHAIN_REPEATS 3
#define CHAIN_STEPS 16

struct division {
	struct places *places;
	struct graph *graph;
	uint64_t *weights;   /* the bytes of each node and of all below it in the tree */
	struct map heaviest; /* the child of each node that has been asked about; both plus one */
	struct buffer path;
};

/* Where the path has come to. */
struct position {
	struct step_source source;
	uint32_t place;
	bool is_head;
	size_t solid_bytes; /* the length of the path without the unnamed fields at its end */
	int depth;
};

static void *as_value(uint32_t number)
{
	return (void *)((uintptr_t)number + 1);
}

/* UINT32_MAX if the node is not in the map. */
static uint32_t number_of(const struct map *map, uint32_t node)
{
	return (uint32_t)((uintptr_t)map_get(map, (uint64_t)node + 1) - 1);
}

static uint32_t place_at(struct places *places, const char *path, struct heap_place place)
{
	uint32_t number = intern_add(&places->paths, path, strlen(path));

	place.path = intern_get(&places->paths, number);
	if (number == places->all.len)
		vec_push(&places->all, place);
	return number;
}

static uint32_t place_of_root(struct places *places, uint32_t node, const char *name)
{
	const struct traits *traits = graph_traits(places->tree->graph, node);
	bool is_thread = text_starts_with(name, "thread ");

	return place_at(places, name,
			(struct heap_place){ .type = is_thread ? "" : traits->name,
					     .role = traits->role,
					     .parent = NO_PLACE });
}

/* The roots that have no name share a place for each type. */
static uint32_t place_of_stray_root(struct places *places, uint32_t node)
{
	uint32_t mark = places->tree->parents[node];
	const char *type = graph_traits(places->tree->graph, node)->name;
	bool is_unseen = mark == ROOT_UNSEEN;

	if (mark == ROOT_FLEETING)
		return place_at(
			places, "[changed while it was read]",
			(struct heap_place){ NULL, "", PLACE_FLEETING, .parent = NO_PLACE });
	AUTO(mem_release) char *path = xasprintf("[%s] %s", is_unseen ? "unseen" : "garbage", type);

	return place_at(places, path,
			(struct heap_place){ NULL, type, is_unseen ? PLACE_UNSEEN : PLACE_GARBAGE,
					     .parent = NO_PLACE });
}

static uint64_t weigh(struct division *division)
{
	const struct tree *tree = division->places->tree;
	uint64_t total = 0;

	division->weights = xcalloc(division->graph->nodes.len + 1, sizeof(uint64_t));
	for (size_t i = division->graph->nodes.len; i-- > 0;) {
		uint32_t node = tree->order[i], parent = tree->parents[node];
		const struct node *facts = &division->graph->nodes.items[node];

		division->weights[node] +=
			places_count(division->places, facts) ? node_bytes(facts) : 0;
		*(is_root_mark(parent) ? &total : &division->weights[parent]) +=
			division->weights[node];
	}
	return total;
}

static bool is_large_child(const struct division *division, uint32_t node, uint32_t parent)
{
	return node != NO_NODE && division->places->tree->parents[node] == parent &&
	       division->weights[node] >= division->places->least_bytes;
}

static uint32_t heaviest_child(struct division *division, uint32_t node)
{
	uint32_t child = number_of(&division->heaviest, node);

	if (child != NO_NODE)
		return child == node ? NO_NODE : child;
	GRAPH_EACH_EDGE(edge, division->graph, node)
	if (is_large_child(division, *edge, node) &&
	    (child == NO_NODE || division->weights[*edge] > division->weights[child]))
		child = *edge;
	map_put(&division->heaviest, (uint64_t)node + 1, as_value(child == NO_NODE ? node : child));
	return child;
}

static bool is_collection(const struct traits *traits)
{
	return traits->role == ROLE_NONE && traits->shape >= SHAPE_ITEMS &&
	       traits->shape <= SHAPE_NDARRAY;
}

/* Calls and decorators nest too, but each of their links has a name of its own. */
static bool starts_chain(struct division *division, uint32_t node)
{
	const struct traits *traits = graph_traits(division->graph, node);
	int repeats = 1;

	if (is_collection(traits) || traits->shape == SHAPE_GENERATOR ||
	    (traits->role != ROLE_NONE && traits->role != ROLE_TRACEBACK &&
	     traits->role != ROLE_EXCEPTION))
		return false;
	for (int step = 0; step < CHAIN_STEPS && repeats < CHAIN_REPEATS; step++) {
		if ((node = heaviest_child(division, node)) == NO_NODE)
			return false;
		repeats += graph_traits(division->graph, node) == traits;
	}
	return repeats == CHAIN_REPEATS;
}

static void find_steps(const struct division *division, uint32_t node, step_vec *out)
{
	const uint32_t *first = graph_edges_of(division->graph, node);
	AUTO(map_deinit) struct map seen = { 0 };

	GRAPH_EACH_EDGE(edge, division->graph, node)
	{
		if (!is_large_child(division, *edge, node) || number_of(&seen, *edge) != NO_NODE)
			continue;
		map_put(&seen, (uint64_t)*edge + 1, as_value(0));
		vec_push(out, (struct step){ *edge, .ordinal = (uint32_t)(edge - first) });
	}
}

/* An item is worth a longer path only if it is most of its container. */
static bool is_main_item(const struct division *division, uint32_t item, uint32_t container)
{
	return item != NO_NODE && division->weights[item] / 3 >= division->weights[container] / 4;
}

/* Adds the step to the path. False if it leads to nothing that could be named. */
static bool take_step(struct division *division, const struct position *from,
		      const struct step *step, struct position *out)
{
	struct places *places = division->places;
	uint32_t node = from->source.node;
	bool is_cell = graph_traits(division->graph, node)->role == ROLE_CELL;

	if (step->kind == STEP_GONE ||
	    (step->kind == STEP_ITEM && !is_main_item(division, step->node, node)))
		return false;
	*out = (struct position){ step_target(division->graph, node, step), from->place,
				  .depth = from->depth + 1 };
	if (step->kind == STEP_VARIABLE)
		buffer_truncate(&division->path, from->solid_bytes);
	buffer_puts(&division->path, step->text);
	out->solid_bytes = step->kind == STEP_FIELD || step->kind == STEP_INSIDE
				   ? from->solid_bytes
				   : division->path.len;
	if (step->kind == STEP_INSIDE) {
		out->is_head = from->is_head;
		if (is_cell && from->is_head)
			places->all.items[from->place].type =
				graph_traits(division->graph, step->node)->name;
	} else if (step->kind == STEP_NAME || step->kind == STEP_VARIABLE) {
		out->is_head = true;
		out->place =
			place_at(places, division->path.data,
				 (struct heap_place){
					 NULL, graph_traits(division->graph, step->node)->name,
					 places->all.items[from->place].kind, .parent = from->place,
					 .role = graph_traits(division->graph, step->node)->role });
		places->all.items[from->place].has_parts = true;
	}
	if (out->is_head)
		map_put(&places->heads, (uint64_t)step->node + 1, as_value(out->place));
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it.
static void divide(struct division *division, const struct position *position)
{
	uint32_t node = position->source.node;
	const struct traits *traits = graph_traits(division->graph, node);
	AUTO(steps_deinit) step_vec steps = { 0 };

	if (position->depth == DEPTH_MAX || starts_chain(division, node))
		return;
	// This spares reading a long container a second time.
	if (is_collection(traits) && !traits->is_class_statement &&
	    position->source.owner == NO_NODE &&
	    !is_main_item(division, heaviest_child(division, node), node))
		return;
	find_steps(division, node, &steps);
	steps_describe(division->graph, position->source, &steps);
	AUTO(mem_release) char *path = xstrdup(division->path.data);

	VEC_EACH(step, &steps) {
		struct position next;

		buffer_truncate(&division->path, 0);
		buffer_puts(&division->path, path);
		if (take_step(division, position, step, &next))
			divide(division, &next);
	}
}

static void divide_root(struct division *division, uint32_t node, uint32_t place)
{
	buffer_truncate(&division->path, 0);
	buffer_puts(&division->path, division->places->all.items[place].path);
	divide(division,
	       &(struct position){
		       { node, NO_NODE }, place, true, .solid_bytes = division->path.len });
}

void places_choose(struct places *places)
{
	const struct tree *tree = places->tree;
	struct division division = { .places = places, .graph = tree->graph };
	uint64_t share_bytes = weigh(&division) / LEAST_DIVISOR;

	places->least_bytes = MAX(share_bytes, places->is_counted ? 1 : LEAST_BYTES);
	VEC_EACH(root, &tree->roots) {
		if (tree->parents[root->node] != ROOT_NAMED ||
		    number_of(&places->heads, root->node) != NO_PLACE)
			continue;
		uint32_t place = place_of_root(places, root->node, root->name);

		map_put(&places->heads, (uint64_t)root->node + 1, as_value(place));
		if (division.weights[root->node] >= places->least_bytes)
			divide_root(&division, root->node, place);
	}
	for (uint32_t node = 0; node < tree->graph->nodes.len; node++)
		if (tree->parents[node] == ROOT_UNSEEN &&
		    division.weights[node] >= places->least_bytes)
			divide_root(&division, node, place_of_stray_root(places, node));
	free(division.weights);
	map_deinit(&division.heaviest);
	buffer_deinit(&division.path);
}

void places_assign(struct places *places, uint32_t *out_by_node)
{
	const struct tree *tree = places->tree;
	struct node *nodes = tree->graph->nodes.items;
	AUTO(map_deinit) struct map strays = { 0 }; /* places, by mark and traits */

	VEC_EACH(node, &tree->graph->nodes)
		node->is_head = node->is_shared = false;
	MAP_EACH(slot, &places->heads)
		nodes[slot->key - 1].is_head = true;
	for (size_t i = 0; i < tree->graph->nodes.len; i++) {
		uint32_t node = tree->order[i], parent = tree->parents[node];

		if (nodes[node].is_head) {
			out_by_node[node] = number_of(&places->heads, node);
		} else if (!is_root_mark(parent)) {
			out_by_node[node] = out_by_node[parent];
		} else {
			uint64_t key = (uint64_t)parent << 32 | nodes[node].traits;

			if (!map_get(&strays, key))
				map_put(&strays, key, as_value(place_of_stray_root(places, node)));
			out_by_node[node] = (uint32_t)((uintptr_t)map_get(&strays, key) - 1);
			nodes[node].is_head = true;
		}
	}
}

static struct step find_step(const struct graph *graph, uint32_t parent, uint32_t node)
{
	struct step step = { .node = node };

	GRAPH_EACH_EDGE(edge, graph, parent)
	{
		if (*edge == node)
			break;
		step.ordinal++;
	}
	return step;
}

char *places_name_node(const struct places *places, const uint32_t *by_node, uint32_t node)
{
	const struct tree *tree = places->tree;
	struct buffer path = { 0 };
	uint32_t way[NAMING_STEPS] = {
		0
	}; /* a ring, which ends up with the nodes nearest the head */
	size_t count = 0;

	buffer_puts(&path, places->all.items[by_node[node]].path);
	for (; !is_root_mark(tree->parents[node]) && by_node[tree->parents[node]] == by_node[node];
	     node = tree->parents[node])
		way[count++ % NAMING_STEPS] = node;
	struct step_source source = { node, NO_NODE };

	for (size_t i = 1; i <= MIN(count, NAMING_STEPS); i++) {
		AUTO(steps_deinit) step_vec steps = { 0 };
		uint32_t next = way[(count - i) % NAMING_STEPS];

		vec_push(&steps, find_step(tree->graph, source.node, next));
		steps_describe(tree->graph, source, &steps);
		enum step_kind kind = steps.items->kind;

		if ((kind != STEP_NAME && kind != STEP_VARIABLE && kind != STEP_INSIDE) ||
		    graph_traits(tree->graph, next) == graph_traits(tree->graph, source.node))
			break;
		buffer_puts(&path, steps.items->text);
		source = step_target(tree->graph, source.node, steps.items);
	}
	return buffer_take(&path);
}

void places_join(struct places *places, const bool *is_whole)
{
	AUTO(mem_release) bool *is_gone = xcalloc(places->all.len, sizeof(bool));
	struct map heads = { 0 };

	for (size_t i = 0; i < places->all.len; i++) {
		struct heap_place *place = &places->all.items[i];

		is_gone[i] = place->parent != NO_PLACE &&
			     (is_whole[place->parent] || is_gone[place->parent]);
		place->has_parts = place->has_parts && !is_whole[i];
	}
	MAP_EACH(slot, &places->heads)
		if (!is_gone[(uintptr_t)slot->value - 1])
			map_put(&heads, slot->key, slot->value);
	map_deinit(&places->heads);
	places->heads = heads;
}

void places_deinit(struct places *places)
{
	vec_deinit(&places->all);
	intern_deinit(&places->paths);
	map_deinit(&places->heads);
}
