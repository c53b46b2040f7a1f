#include "cli/export/callgraph.h"

#include "cli/export/amount.h"

struct builder {
	struct callgraph *graph;
	const struct profile *profile;
	bool by_line;
	struct intern keys;
	const struct row *sample;
	uint64_t amount; /* the sample's */
};

/* Whether the sample was new to it. */
static bool charge(const struct builder *builder, struct graph_amount *to, bool own)
{
	bool is_new = to->last_sample != builder->sample;

	if (own)
		to->own += builder->amount;
	if (is_new)
		to->total += builder->amount;
	to->last_sample = builder->sample;
	return is_new;
}

/* Works from the root, and returns the frame on top. */
static struct frame add_stack(struct builder *builder, uint32_t id)
{
	if (id == NO_CALLER)
		return (struct frame){ .function = NO_CALLER };
	struct callgraph *graph = builder->graph;
	const struct stack *stack = profile_stack(builder->profile, id);
	struct frame caller = add_stack(builder, stack->caller);
	struct frame callee = *profile_frame(builder->profile, stack->frame);
	int32_t line = builder->by_line ? caller.line : 0;
	const uint32_t key[] = { caller.function, callee.function, (uint32_t)line };
	uint32_t call = intern_add(&builder->keys, key, sizeof(key));
	bool own = id == builder->sample->stack;

	if (call == graph->calls.len)
		vec_push(&graph->calls,
			 (struct graph_call){ .caller = key[0], .callee = key[1], .line = line });
	charge(builder, &graph->calls.items[call].amount, own);
	if (charge(builder, &graph->functions[callee.function], own))
		graph->calls.items[call].outermost += builder->amount;
	return callee;
}

static int compare_calls(const void *a_pointer, const void *b_pointer)
{
	const struct graph_call *a = a_pointer, *b = b_pointer;

	if (a->callee != b->callee)
		return a->callee < b->callee ? -1 : 1;
	if (a->caller != b->caller)
		return a->caller < b->caller ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

void callgraph_init(struct callgraph *graph, const struct profile *profile, metric_id metric,
		    bool by_line)
{
	struct builder builder = { .graph = graph, .profile = profile, .by_line = by_line };

	*graph = (struct callgraph){
		.functions = xcalloc(intern_count(&profile->functions), sizeof(*graph->functions)),
	};
	vec_reserve(&graph->calls, 1);
	VEC_EACH(sample, &profile->rows) {
		builder.sample = sample;
		builder.amount = amount_of(metric, sample);
		graph->total += builder.amount;
		if (builder.amount)
			add_stack(&builder, sample->stack);
	}
	qsort(graph->calls.items, graph->calls.len, sizeof(*graph->calls.items), compare_calls);
	intern_deinit(&builder.keys);
}

void callgraph_deinit(struct callgraph *graph)
{
	free(graph->functions);
	vec_deinit(&graph->calls);
}
