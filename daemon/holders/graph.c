#include "daemon/holders/graph.h"

#include "daemon/arch/machine.h"

#define LOWEST_ADDRESS 0x10000
#define STRENGTH_BITS 2
#define STRENGTH_MASK 3U
/* No passive reference becomes an edge, so edges have that value to spare. */
#define RANK_LAST STRENGTH_PASSIVE
#define READ_TRIES 3
#define PAGES_MAX 4000000
#define STRAYS_MAX 1000000
#define OBJECTS_PER_PROGRESS 65536
/* It is far from both ends of the range, so no number of edges explains it. */
#define COUNT_IMMORTAL (INT32_C(1) << 30)
#define SHARED_COUNT_SHIFT 2
/* A tuple of constants may hold the names of a call's keyword arguments. */
#define SOURCE_DEPTH 3

/* One walk of the heap. */
struct walk {
	struct graph *graph;
	struct reference_reader reader;
	uint32_t node; /* whose references are being read */
	uint64_t visited;
	bool is_second, is_full;
};

bool graph_keeps(struct graph *graph, const struct reference *reference)
{
	raddr_t target = reference->target;

	if (reference->strength == STRENGTH_BUFFER || target % WORD || target < LOWEST_ADDRESS ||
	    target >> MACHINE_ADDRESS_BITS)
		return false;
	const struct region **recent =
		&graph->recent_regions[(target >> 20) % GRAPH_RECENT_REGIONS];

	if (!*recent || !range_holds((*recent)->range, target))
		*recent = regions_find(&graph->regions, target);
	// None and other static objects lie in files. What was not mapped may be a new part of the
	// heap.
	return !*recent || (*recent)->kind != REGION_OTHER;
}

/* Doubling would claim more address space than the sandbox has. */
static size_t grown(size_t capacity)
{
	return capacity + capacity / 8 + 65536;
}

static void add_reference(void *context, const struct reference *reference)
{
	struct walk *walk = context;
	struct graph *graph = walk->graph;

	if (graph->order.probes->len && reference->strength != STRENGTH_SURE) {
		struct probe *probe = map_get(graph->order.probes, reference->target);

		if (probe && probe->node == NO_NODE)
			*probe =
				(struct probe){ walk->node, reference->via == VIA_RECYCLED_BUFFER };
	}
	if (!graph_keeps(graph, reference))
		return;
	if (graph->edge_count == GRAPH_REFERENCES_MAX) {
		walk->is_full = true;
		return;
	}
	if (graph->edge_count == graph->edge_capacity) {
		graph->edge_capacity = grown(graph->edge_capacity);
		graph->candidates =
			xreallocarray(graph->candidates, graph->edge_capacity, sizeof(uint64_t));
	}
	graph->candidates[graph->edge_count++] = reference->target | reference->strength;
}

static struct node *push_node(struct graph *graph, struct node node)
{
	if (graph->nodes.len == graph->nodes.cap) {
		graph->nodes.cap = grown(graph->nodes.cap);
		graph->nodes.items =
			xreallocarray(graph->nodes.items, graph->nodes.cap, sizeof(node));
	}
	node.first_edge = (uint32_t)graph->edge_count;
	graph->nodes.items[graph->nodes.len] = node;
	return &graph->nodes.items[graph->nodes.len++];
}

/* A later try reads the process itself, since the copy of the object is older than its table. */
static struct node *add_node(struct walk *walk, raddr_t address, const struct traits *traits,
			     size_t buffer_bytes)
{
	struct graph *graph = walk->graph;
	struct node *node = push_node(graph, (struct node){ .traits = traits->index & 0xffffffU });

	walk->node = index_add(&graph->index, address);
	for (int try = 1; !references_read(&walk->reader, address, traits, buffer_bytes); try++) {
		walk->reader.objects = walk->reader.fresh;
		graph->edge_count = node->first_edge;
		if (try == READ_TRIES) {
			graph->torn_count++;
			break;
		}
	}
	return node;
}

static void read_count(struct node *node, const struct interpreter *python,
		       const struct specimen *object)
{
	const struct python_offsets *at = &python->offsets;
	bool is_free_threaded = python->layout->free_threaded;
	int64_t count = (int64_t)specimen_member(
		object, is_free_threaded ? at->object_local_count : at->object_type - WORD,
		sizeof(uint32_t));

	if (is_free_threaded && count != UINT32_MAX) {
		count += (int64_t)specimen_member(object, at->object_shared_count, WORD) >>
			 SHARED_COUNT_SHIFT;
		node->is_uncounted = count > UINT32_MAX;
	}
	node->unexplained = (int32_t)CLAMP(count, 0, COUNT_IMMORTAL);
}

static uint32_t size_of(uint64_t bytes)
{
	if (bytes < NODE_SIZE_IN_PAGES)
		return (uint32_t)bytes;
	return NODE_SIZE_IN_PAGES | (uint32_t)MIN(bytes / SWEEP_PAGE_BYTES, INT32_MAX);
}

static void add_object(struct walk *walk, const struct census_object *object, raddr_t address,
		       const struct traits *traits)
{
	const struct objects *objects = object->types->objects;
	struct probe *probe = map_get(walk->graph->order.probes, object->specimen->block->address);
	// From 3.15 a bytearray's buffer is a bytes object, which counts for itself.
	bool owns_buffer = traits->shape != SHAPE_BYTEARRAY || objects->python->layout->minor < 15;

	walk->reader.objects = objects;
	struct node *node = add_node(walk, address, traits, object->buffer_bytes);

	node->size = size_of(object->own_bytes + (owns_buffer ? object->buffer_bytes : 0) +
			     walk->reader.hidden_bytes);
	node->is_fleeting = walk->is_second;
	read_count(node, objects->python, object->specimen);
	if (probe)
		*probe = (struct probe){ walk->node, traits->has_free_list };
}

static bool has_room(const struct graph *graph)
{
	return graph->nodes.len < graph->order.objects_max && graph->index.pages.len < PAGES_MAX &&
	       graph->index.stray_addresses.len < STRAYS_MAX &&
	       graph->traits.all.len < (size_t)2 * CENSUS_TYPES_MAX;
}

static bool visit(void *context, const struct census_object *object)
{
	struct walk *walk = context;
	struct graph *graph = walk->graph;
	raddr_t address = object->specimen->block->address + object->specimen->offset;
	const struct traits *traits = traits_of(&graph->traits, object->types->objects,
						object->type_address, object->specimen->type);
	uint32_t known = walk->is_second ? index_find(&graph->index, address) : NO_NODE;

	if (++walk->visited % OBJECTS_PER_PROGRESS == 0)
		graph->order.progress(graph->order.context, graph->nodes.len);
	if (known != NO_NODE && graph->nodes.items[known].traits == traits->index)
		graph->nodes.items[known].is_fleeting = false;
	else if (has_room(graph))
		add_object(walk, object, address, traits);
	else
		walk->is_full = true;
	// What the second walk has no room for is only missed, as it would be without that walk.
	return walk->is_second || !walk->is_full;
}

static void walk_init(struct walk *walk, struct graph *graph)
{
	const struct objects *objects = &graph->order.objects;

	*walk = (struct walk){ graph,
			       .reader = { objects, objects, add_reference, .context = walk } };
}

static bool walk_heap(struct walk *walk, struct census *out, struct error *err)
{
	const struct graph_order *order = &walk->graph->order;

	if (!census_visit(&order->objects, order->files, order->deadline_ns,
			  (struct census_visitor){ visit, .context = walk }, out, err))
		return false;
	if (walk->is_full && !walk->is_second)
		return fail(
			err, ERR_LIMIT,
			"its heap is too large: the limit is %u objects, on %d pages and with %d "
			"references. Try: profctl census",
			order->objects_max, PAGES_MAX, GRAPH_REFERENCES_MAX);
	return !out->unfinished ||
	       fail(err, ERR_LIMIT,
		    "its heap takes too long to read, or has over %d types. Try: profctl census",
		    CENSUS_TYPES_MAX);
}

bool graph_read(struct graph *graph, struct census *out_census, struct error *err)
{
	struct walk walk;

	walk_init(&walk, graph);
	graph->running_frame = traits_add_running_frame(&graph->traits);
	return regions_read(graph->order.files.maps_fd, &graph->regions, err) &&
	       walk_heap(&walk, out_census, err);
}

bool graph_catch_up(struct graph *graph, struct error *err)
{
	AUTO(census_deinit) struct census census = { 0 };
	struct walk walk;

	walk_init(&walk, graph);
	walk.is_second = graph->has_run = true;
	VEC_EACH(node, &graph->nodes)
		node->is_fleeting = true;
	return walk_heap(&walk, &census, err);
}

uint32_t graph_add_frame(struct graph *graph, raddr_t frame)
{
	const struct objects *objects = &graph->order.objects;
	const struct python_offsets *at = &objects->python->offsets;
	uint8_t owner = (uint8_t)remote_word(objects->mem, frame + at->frame_owner);
	struct walk walk;

	if (!layout_has_inline_frames(objects->python->layout))
		return index_find(&graph->index, frame);
	if (owner == OWNER_GENERATOR)
		return index_find(&graph->index, frame - at->generator_frame);
	if (owner >= OWNER_FIRST_SHIM || !has_room(graph))
		return NO_NODE;
	walk_init(&walk, graph);
	add_node(&walk, frame, graph->running_frame, 0);
	return walk.node;
}

/*
 * The edges take the place of the candidates, which are twice their size. A reference that has
 * moved to a fleeting object is seen in both places, so the edges of such an object are counted
 * last.
 */
static void resolve(struct graph *graph)
{
	char *memory = (char *)graph->candidates;
	const struct node *source = graph->nodes.items;

	for (size_t i = 0; i < graph->edge_count; i++) {
		uint64_t candidate;

		while (source[1].first_edge <= i)
			source++;
		memcpy(&candidate, memory + i * sizeof(candidate), sizeof(candidate));
		uint32_t strength = candidate & STRENGTH_MASK;
		uint32_t node = index_find(&graph->index, candidate - strength);
		uint32_t rank =
			strength == STRENGTH_SURE && source->is_fleeting ? RANK_LAST : strength;
		uint32_t edge = node == NO_NODE || strength == STRENGTH_PASSIVE
					? NO_NODE
					: node << STRENGTH_BITS | rank;

		if (node != NO_NODE && (rank == STRENGTH_SURE || strength == STRENGTH_PASSIVE))
			graph->nodes.items[node].unexplained--;
		memcpy(memory + i * sizeof(edge), &edge, sizeof(edge));
	}
	graph->edges = xreallocarray(memory, graph->edge_count + 1, sizeof(*graph->edges));
	graph->candidates = NULL;
}

/* If there are more than the count has room for, none can be told from the rest, so all stay. */
static void admit(struct graph *graph, enum strength strength)
{
	VEC_EACH(node, &graph->nodes)
		node->is_settled = node->unexplained <= 0;
	for (uint32_t *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
		if ((*edge & STRENGTH_MASK) != strength)
			continue;
		struct node *target = &graph->nodes.items[*edge >> STRENGTH_BITS];

		if (target->is_settled)
			*edge = NO_NODE;
		else
			target->unexplained--;
	}
}

// NOLINTNEXTLINE(misc-no-recursion): SOURCE_DEPTH bounds it.
static void mark_source(struct graph *graph, uint32_t node, int depth)
{
	GRAPH_EACH_EDGE(edge, graph, node)
	{
		if (*edge == NO_NODE || graph->nodes.items[*edge].is_in_source)
			continue;
		graph->nodes.items[*edge].is_in_source = true;
		if (depth > 1 && graph_traits(graph, *edge)->shape == SHAPE_ITEMS)
			mark_source(graph, *edge, depth - 1);
	}
}

void graph_link(struct graph *graph)
{
	// One more node ends the edges of the last.
	push_node(graph, (struct node){ 0 });
	graph->nodes.len--;
	resolve(graph);
	admit(graph, STRENGTH_LIKELY);
	admit(graph, STRENGTH_GUESSED);
	for (uint32_t *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
		if (*edge == NO_NODE)
			continue;
		if ((*edge & STRENGTH_MASK) == RANK_LAST)
			graph->nodes.items[*edge >> STRENGTH_BITS].unexplained--;
		*edge >>= STRENGTH_BITS;
	}
	for (uint32_t node = 0; node < graph->nodes.len; node++)
		if (graph_traits(graph, node)->role == ROLE_CODE)
			mark_source(graph, node, SOURCE_DEPTH);
}

void graph_deinit(struct graph *graph)
{
	vec_deinit(&graph->regions);
	traits_table_deinit(&graph->traits);
	index_deinit(&graph->index);
	vec_deinit(&graph->nodes);
	free(graph->candidates);
	free(graph->edges);
}
