#include "cli/export/calltree.h"

#include "cli/export/amount.h"
#include "cli/query/filter.h"
#include "cli/query/scaffolding.h"
#include "common/base/text.h"

#define FUNCTION_TEMPLATE "<template>"

struct builder {
	struct calltree *tree;
	const struct profile *profile;
	uint32_t *frame_labels; /* plus one; 0 until first used */
};

static uint32_t add_string(struct calltree *tree, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);

	return intern_add(&tree->strings, printable, strlen(printable));
}

static uint32_t add_label(struct calltree *tree, const char *name)
{
	struct call_label label = { .name = add_string(tree, name) };

	return intern_add(&tree->labels, &label, sizeof(label));
}

static uint32_t add_node(struct calltree *tree, uint32_t parent, uint32_t label)
{
	const uint32_t key[] = { parent, label };
	uint32_t id = intern_add(&tree->keys, key, sizeof(key));
	uint32_t depth = parent == NO_CALLER ? 0 : tree->nodes.items[parent].depth + 1;

	if (id == tree->nodes.len)
		vec_push(&tree->nodes,
			 (struct call_node){ .parent = parent, .label = label, .depth = depth });
	return id;
}

void calltree_init(struct calltree *tree, enum grouping by, bool loose)
{
	*tree = (struct calltree){ .by = by, .loose = loose };
	add_string(tree, "");
	add_node(tree, NO_CALLER, add_label(tree, "all"));
}

void calltree_deinit(struct calltree *tree)
{
	intern_deinit(&tree->strings);
	intern_deinit(&tree->labels);
	intern_deinit(&tree->keys);
	vec_deinit(&tree->nodes);
}

static uint32_t label_frame(struct calltree *tree, const struct profile *profile, uint32_t id)
{
	const struct frame *frame = profile_frame(profile, id);
	const struct function *function = profile_function(profile, frame->function);
	const char *name = profile_string(profile, function->name);
	const char *file = profile_string(profile, function_home(function));
	bool by_file = tree->by == BY_FILE && *file;
	// A template is one function to the end of its file, so only its lines tell anything.
	bool is_template = text_equal(name, FUNCTION_TEMPLATE);
	struct call_label label = { .native = function->library != 0 };

	label.installed = !label.native && !tree->loose &&
			  (filter_library_path(file) || scaffolding_is_launcher(profile, frame));
	label.hands_over =
		is_template || (label.installed &&
				scaffolding_dispatches(name, filter_library_path(file) ?: file));
	label.name = add_string(tree, by_file ? text_basename(file) : name);
	label.file = add_string(tree, tree->loose ? text_basename(file) : file);
	if (!tree->loose && !by_file)
		label.line = tree->by == BY_FUNCTION && !is_template ? function->first_line
								     : frame->line;
	return intern_add(&tree->labels, &label, sizeof(label));
}

static uint32_t add_owner(struct builder *builder, uint32_t thread_id)
{
	const struct profile *profile = builder->profile;
	const struct thread *thread = profile_thread(profile, thread_id);
	const struct process *process = profile_process(profile, thread->process);
	AUTO(mem_release) char *name = NULL;

	if (builder->tree->by == BY_THREAD)
		name = xasprintf("thread (%d)%s%s", thread->tid, thread->name ? ": " : "",
				 profile_string(profile, thread->name));
	else if (builder->tree->by == BY_PROCESS)
		name = xasprintf("process %d: %s", process->pid,
				 profile_string(profile, process->command));
	else if (grouping_is_owner(builder->tree->by))
		name = table_owner_title(profile, thread_id, builder->tree->by,
					 builder->tree->label);
	else
		return CALLTREE_ROOT;
	return add_node(builder->tree, CALLTREE_ROOT, add_label(builder->tree, name));
}

static uint32_t add_stack(struct builder *builder, uint32_t base, uint32_t id)
{
	struct calltree *tree = builder->tree;
	const struct stack *stack = profile_stack(builder->profile, id);
	uint32_t parent =
		stack->caller == NO_CALLER ? base : add_stack(builder, base, stack->caller);
	uint32_t *label = &builder->frame_labels[stack->frame];

	if (!*label)
		*label = label_frame(tree, builder->profile, stack->frame) + 1;
	// A call within a file is no step from one file to another.
	if (tree->by == BY_FILE && tree->nodes.items[parent].label == *label - 1)
		return parent;
	return add_node(tree, parent, *label - 1);
}

void calltree_add(struct calltree *tree, const struct profile *profile, metric_id metric,
		  unsigned side)
{
	AUTO(mem_release)
	uint32_t *labels = xcalloc(intern_count(&profile->frames), sizeof(*labels));
	struct builder builder = { tree, profile, labels };

	VEC_EACH(row, &profile->rows) {
		uint64_t amount = amount_of(metric, row);

		if (!amount)
			continue;
		uint32_t id = add_stack(&builder, add_owner(&builder, row->thread), row->stack);
		uint32_t opcode =
			profile_frame(profile, profile_stack(profile, row->stack)->frame)->opcode;

		if (tree->by == BY_OPCODE && opcode)
			id = add_node(tree, id, add_label(tree, profile_string(profile, opcode)));
		tree->nodes.items[id].own[side] += amount;
		for (; id != NO_CALLER; id = tree->nodes.items[id].parent)
			tree->nodes.items[id].total[side] += amount;
	}
}
