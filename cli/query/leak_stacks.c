#include "cli/query/leak_stacks.h"

#include <string.h>
#include <xxhash.h>

static uint64_t hash_text(const struct profile *profile, uint32_t string, uint64_t seed)
{
	const char *text = profile_string(profile, string);

	return XXH64(text, strlen(text), seed);
}

uint64_t *leak_stacks_keys(const struct profile *profile)
{
	uint64_t *keys = xcalloc(intern_count(&profile->stacks), sizeof(*keys));

	for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
		const struct stack *stack = profile_stack(profile, id);
		const struct frame *frame = profile_frame(profile, stack->frame);
		const struct function *function = profile_function(profile, frame->function);
		uint64_t key = XXH64(&frame->line, sizeof(frame->line),
				     stack->caller == NO_CALLER ? 0 : keys[stack->caller]);

		key = hash_text(profile, function->file, key);
		keys[id] = hash_text(profile, function->name, key) | 1;
	}
	return keys;
}

void leak_stacks_add(struct map *flows, const struct stack_flow *flow)
{
	struct stack_flow *known = map_get(flows, flow->key);

	if (known)
		flow_add(&known->flow, &flow->flow);
	else
		map_put(flows, flow->key, xmemdup(flow, sizeof(*flow)));
}

/* A stack that only makes temporaries has grown too, if the time ends while one of them lives. */
static bool keeps_memory(const struct trend *trend, const struct flow *last)
{
	return trend->kind != TREND_NONE && trend->bytes_per_s > 0 &&
	       (trend->judged.freed_samples == 0 ||
		flow_growth(&trend->judged) > flow_growth(last));
}

static int compare_stacks(const void *a_pointer, const void *b_pointer)
{
	const struct leak_stack *a = a_pointer, *b = b_pointer;

	if (a->share != b->share)
		return a->share > b->share ? -1 : 1;
	return (a->key > b->key) - (a->key < b->key);
}

void leak_stacks_share_out(leak_stack_vec *stacks)
{
	double bytes_per_s = 0;

	VEC_EACH(stack, stacks)
		bytes_per_s += stack->trend.bytes_per_s;
	VEC_EACH(stack, stacks)
		stack->share = stack->trend.bytes_per_s / bytes_per_s;
	if (stacks->len)
		qsort(stacks->items, stacks->len, sizeof(*stacks->items), compare_stacks);
}

void leak_stacks_judge(uint32_t line, const struct map *flows, const int64_t *slot_ns, size_t count,
		       leak_stack_vec *out)
{
	AUTO(map_deinit) struct map of_line = { 0 };
	struct leak_stack fastest = { 0 };

	for (size_t i = 0; i < count; i++)
		MAP_EACH(slot, &flows[i])
			if (((struct stack_flow *)slot->value)->line == line)
				map_put(&of_line, slot->key, slot->value);
	MAP_EACH(slot, &of_line) {
		struct flow course[TREND_SLOTS_MAX] = { 0 };

		for (size_t i = 0; i < count; i++) {
			const struct stack_flow *found = map_get(&flows[i], slot->key);

			if (found)
				course[i] = found->flow;
		}
		struct leak_stack stack = { slot->key,
					    .trend = trend_judge(course, slot_ns, count) };

		if (keeps_memory(&stack.trend, &course[count - 1]))
			vec_push(out, stack);
		if (stack.trend.bytes_per_s > fastest.trend.bytes_per_s)
			fastest = stack;
	}
	// The line as a whole may leak where none of its stacks has enough samples to show it.
	if (!out->len && fastest.key)
		vec_push(out, fastest);
	leak_stacks_share_out(out);
}
