#include "cli/query/graph.h"

static uint32_t function_on_top(const struct profile *profile, uint32_t stack)
{
	if (stack == NO_CALLER)
		return NO_CALLER;
	return profile_frame(profile, profile_stack(profile, stack)->frame)->function;
}

static void add_time(struct graph_time *time, const struct row *sample, uint64_t ns, bool own)
{
	if (own)
		time->own_ns += ns;
	if (time->last_sample != sample)
		time->total_ns += ns;
	time->last_sample = sample;
}

static int compare_calls(const void *a_pointer, const void *b_pointer)
{
	const struct graph_call *a = a_pointer, *b = b_pointer;

	if (a->callee != b->callee)
		return a->callee < b->callee ? -1 : 1;
	return (a->caller > b->caller) - (a->caller < b->caller);
}

void graph_init(struct graph *graph, const struct profile *profile, enum mode mode)
{
	AUTO(intern_deinit) struct intern pairs = { 0 };

	*graph = (struct graph){
		.functions = xcalloc(intern_count(&profile->functions), sizeof(*graph->functions)),
	};
	vec_reserve(&graph->calls, 1);
	VEC_EACH(sample, &profile->rows) {
		uint64_t ns = mode_ns(mode, sample->values);

		graph->total_ns += ns;
		for (uint32_t stack = sample->stack, caller; ns && stack != NO_CALLER;
		     stack = caller) {
			caller = profile_stack(profile, stack)->caller;
			uint32_t pair[] = { function_on_top(profile, caller),
					    function_on_top(profile, stack) };
			uint32_t id = intern_add(&pairs, pair, sizeof(pair));

			if (id == graph->calls.len)
				vec_push(&graph->calls,
					 (struct graph_call){ pair[0], pair[1], { 0 } });
			add_time(&graph->calls.items[id].time, sample, ns, stack == sample->stack);
			add_time(&graph->functions[pair[1]], sample, ns, stack == sample->stack);
		}
	}
	qsort(graph->calls.items, graph->calls.len, sizeof(*graph->calls.items), compare_calls);
}

void graph_deinit(struct graph *graph)
{
	free(graph->functions);
	vec_deinit(&graph->calls);
}
