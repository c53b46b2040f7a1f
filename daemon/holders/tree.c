#include "daemon/holders/tree.h"

#include "common/base/text.h"
#include "daemon/holders/stale.h"
#include "daemon/holders/steps.h"
#include "daemon/python/coroutine.h"
#include "daemon/python/states.h"
#include "daemon/python/threadname.h"

#define MODULES_MAX 1000000
#define FRAMES_MAX 4096
#define ROOTS_MAX 2000000

/* A breadth-first search, whose queue is the tree's order. */
struct search {
	struct tree *tree;
	size_t reached, expanded;
	bool puts_off_machinery;
	VEC(uint32_t) put_off;
};

static void add_root(struct tree *tree, uint32_t node, const char *name)
{
	if (node != NO_NODE && tree->roots.len < ROOTS_MAX)
		vec_push(&tree->roots, (struct named_root){ node, xstrdup(name) });
}

/*
 * A module moves to the end of sys.modules as its import finishes, so the one that defines a name
 * comes before those that import it. Only __main__ is out of that order.
 */
static void add_modules(struct tree *tree, raddr_t interp)
{
	struct graph *graph = tree->graph;
	const struct objects *objects = &graph->order.objects;
	dict_item_vec modules = { 0 };
	uint32_t main_module = NO_NODE;

	if (!dict_items(objects,
			remote_word(objects->mem, interp + objects->python->offsets.interp_modules),
			MODULES_MAX, &modules))
		graph->torn_count++;
	VEC_EACH(module, &modules) {
		AUTO(buffer_deinit) struct buffer name = { 0 };
		uint32_t node = index_find(&graph->index, module->value);

		if (!step_read_name(objects, module->key, &name))
			continue;
		if (text_equal(name.data, "__main__"))
			main_module = node;
		else
			add_root(tree, node, name.data);
	}
	add_root(tree, main_module, "__main__");
	vec_deinit(&modules);
}

static char *name_thread(const struct objects *objects, struct thread_roster *roster,
			 struct thread_ids ids)
{
	AUTO(buffer_deinit) struct buffer name = { 0 };

	if (thread_name_read(objects, thread_roster_find(roster, objects, ids), ids, &name))
		return xasprintf("thread \"%.*s\"", STEP_NAME_MAX_BYTES, name.data);
	return ids.is_main ? xstrdup("thread \"MainThread\"")
			   : xasprintf("thread %d", ids.inner_tid);
}

/* The outermost frame comes first, since it has had its variables for longest. */
static void add_thread(struct tree *tree, raddr_t state, const char *name)
{
	struct graph *graph = tree->graph;
	const struct objects *objects = &graph->order.objects;
	const struct python_offsets *at = &objects->python->offsets;
	address_vec frames = { 0 };

	for (raddr_t frame = states_top_frame(objects, state); frame && frames.len < FRAMES_MAX;
	     frame = remote_word(objects->mem, frame + at->frame_previous))
		vec_push(&frames, frame);
	while (frames.len)
		add_root(tree, graph_add_frame(graph, frames.items[--frames.len]), name);
	add_root(tree,
		 index_find(&graph->index, remote_word(objects->mem, state + at->state_context)),
		 name);
	vec_deinit(&frames);
}

static void add_threads(struct tree *tree)
{
	const struct objects *objects = &tree->graph->order.objects;
	AUTO(thread_roster_deinit) struct thread_roster roster = { 0 };
	thread_state_vec states = { 0 };

	tree->graph->torn_count += !states_threads(objects, &states);
	for (size_t i = states.len; i-- > 0;) {
		const struct thread_state *state = &states.items[i];
		struct thread_ids ids = { state->pthread, state->inner_tid, i == states.len - 1 };
		AUTO(mem_release) char *name = name_thread(objects, &roster, ids);

		add_thread(tree, state->address, name);
	}
	vec_deinit(&states);
}

/* Whether the node is still there, and one of its fields has that address. */
static bool still_refers(const struct graph *graph, uint32_t node, raddr_t target)
{
	const struct objects *objects = &graph->order.objects;
	const struct traits *traits = graph_traits(graph, node);
	raddr_t address = index_address(&graph->index, node), words[FIELDS_MAX_BYTES / WORD];
	size_t count = (traits->fields_to - traits->fields_from) / WORD;

	if (count > ARRAY_LEN(words) || object_type(objects, address) != traits->address ||
	    !remote_read(objects->mem, address + traits->fields_from, words, count * WORD))
		return false;
	while (count && words[count - 1] != target)
		count--;
	return count;
}

/* If the task has ended since the walk, any other coroutine may have the address of its own. */
static bool read_coroutine(const struct graph *graph, uint32_t task, uint32_t coroutine,
			   struct chain_link *out)
{
	raddr_t address = index_address(&graph->index, coroutine);

	return (!graph->has_run || still_refers(graph, task, address)) &&
	       coroutine_read_link(&graph->order.objects, address, out) != COROUTINE_FINISHED &&
	       (!graph->has_run || still_refers(graph, task, address));
}

/* A task goes by its coroutine. One that has finished is no root: something else keeps it. */
static void add_task(struct tree *tree, uint32_t task)
{
	struct graph *graph = tree->graph;
	const struct objects *objects = &graph->order.objects;

	GRAPH_EACH_EDGE(edge, graph, task)
	{
		AUTO(buffer_deinit) struct buffer name = { 0 };
		struct chain_link link;

		if (*edge == NO_NODE || graph_traits(graph, *edge)->shape != SHAPE_GENERATOR ||
		    !read_coroutine(graph, task, *edge, &link))
			continue;
		buffer_puts(&name, "task ");
		if (step_read_function(objects, link.frame.code, &name))
			add_root(tree, task, name.data);
		return;
	}
}

static void reach(struct search *search, uint32_t node, uint32_t parent)
{
	struct tree *tree = search->tree;

	if (node == NO_NODE || tree->parents[node] != NO_NODE)
		return;
	tree->parents[node] = parent;
	tree->order[search->reached++] = node;
}

static void expand(struct search *search, uint32_t node)
{
	GRAPH_EACH_EDGE(edge, search->tree->graph, node)
	reach(search, *edge, node);
}

static void spread(struct search *search)
{
	const struct tree *tree = search->tree;

	while (search->expanded < search->reached) {
		uint32_t node = tree->order[search->expanded++];

		if (search->puts_off_machinery &&
		    graph_traits(tree->graph, node)->role == ROLE_MACHINERY)
			vec_push(&search->put_off, node);
		else
			expand(search, node);
	}
}

static void reach_roots(struct search *search, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++)
		reach(search, search->tree->roots.items[i].node, ROOT_NAMED);
}

/* Before 3.11 a traceback may lead to a frame that still runs, which is its thread's all the same.
 */
static void spread_from_named(struct search *search, size_t module_count)
{
	struct tree *tree = search->tree;
	const struct graph *graph = tree->graph;
	size_t thread_end = tree->roots.len;

	for (size_t i = module_count; i < thread_end; i++)
		tree->parents[tree->roots.items[i].node] = ROOT_NAMED;
	search->puts_off_machinery = true;
	reach_roots(search, 0, module_count);
	spread(search);
	for (size_t i = module_count; i < thread_end; i++)
		tree->parents[tree->roots.items[i].node] = NO_NODE;
	reach_roots(search, module_count, thread_end);
	spread(search);
	for (uint32_t node = 0; node < graph->nodes.len; node++)
		if (tree->parents[node] == NO_NODE && graph_traits(graph, node)->role == ROLE_TASK)
			add_task(tree, node);
	reach_roots(search, thread_end, tree->roots.len);
	spread(search);
	search->puts_off_machinery = false;
	VEC_EACH(node, &search->put_off)
		expand(search, *node);
	spread(search);
}

typedef bool root_test(const struct graph *graph, uint32_t node);

static bool is_held_unseen(const struct graph *graph, uint32_t node)
{
	return !graph->nodes.items[node].is_fleeting && graph->nodes.items[node].unexplained > 0;
}

static bool is_fleeting(const struct graph *graph, uint32_t node)
{
	return graph->nodes.items[node].is_fleeting;
}

static bool is_instance(const struct graph *graph, uint32_t node)
{
	return graph_traits(graph, node)->is_class_statement;
}

static bool is_container(const struct graph *graph, uint32_t node)
{
	return graph_traits(graph, node)->is_collected;
}

static bool is_any(const struct graph *graph, uint32_t node)
{
	(void)graph, (void)node;
	return true;
}

static void spread_from_each(struct search *search, root_test *is_root, uint32_t mark)
{
	const struct tree *tree = search->tree;
	size_t count = tree->graph->nodes.len;

	for (uint32_t node = 0; node < count && search->reached < count; node++) {
		if (tree->parents[node] == NO_NODE && is_root(tree->graph, node)) {
			reach(search, node, mark);
			spread(search);
		}
	}
}

/*
 * Of the roots from `start` on, a later one may lead to an earlier one, but not the other way
 * round. Taking them again from the last leaves only those that no other leads to.
 */
static void keep_outermost_roots(struct search *search, size_t start)
{
	struct tree *tree = search->tree;
	VEC(uint32_t) roots = { 0 };
	uint32_t mark = NO_NODE;

	for (size_t i = start; i < search->reached; i++) {
		uint32_t node = tree->order[i];

		if (is_root_mark(tree->parents[node])) {
			mark = tree->parents[node];
			vec_push(&roots, node);
		}
		tree->parents[node] = NO_NODE;
	}
	search->reached = search->expanded = start;
	while (roots.len) {
		reach(search, roots.items[--roots.len], mark);
		spread(search);
	}
	vec_deinit(&roots);
}

static void spread_from_the_rest(struct search *search)
{
	size_t start = search->reached;

	spread_from_each(search, is_held_unseen, ROOT_UNSEEN);
	keep_outermost_roots(search, start);
	spread_from_each(search, is_fleeting, ROOT_FLEETING);
	start = search->reached;
	// A cycle is named after its root, so the most telling types come first.
	spread_from_each(search, is_instance, ROOT_GARBAGE);
	spread_from_each(search, is_container, ROOT_GARBAGE);
	spread_from_each(search, is_any, ROOT_GARBAGE);
	keep_outermost_roots(search, start);
}

void tree_grow(struct tree *tree)
{
	struct graph *graph = tree->graph;
	struct search search = { .tree = tree };
	address_vec interps = { 0 };

	states_interpreters(&graph->order.objects, &interps);
	while (interps.len)
		add_modules(tree, interps.items[--interps.len]);
	vec_deinit(&interps);
	size_t module_count = tree->roots.len;

	add_threads(tree);
	graph_link(graph);
	if (graph->has_run)
		stale_edges_drop(graph);
	tree->parents = xreallocarray(NULL, graph->nodes.len + 1, sizeof(uint32_t));
	tree->order = xreallocarray(NULL, graph->nodes.len + 1, sizeof(uint32_t));
	memset(tree->parents, 0xff, graph->nodes.len * sizeof(uint32_t));
	spread_from_named(&search, module_count);
	spread_from_the_rest(&search);
	vec_deinit(&search.put_off);
}

void tree_deinit(struct tree *tree)
{
	VEC_EACH(root, &tree->roots)
		free(root->name);
	vec_deinit(&tree->roots);
	free(tree->parents);
	free(tree->order);
}
