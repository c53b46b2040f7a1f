#include "cli/query/endpoint_roots.h"

#include "cli/query/table.h"

static uint32_t stack_under(struct profile *profile, uint32_t root, uint32_t id)
{
	if (id == NO_CALLER)
		return root;
	const struct stack *stack = profile_stack(profile, id);

	return profile_add_stack(profile, stack_under(profile, root, stack->caller), stack->frame);
}

void endpoint_roots_add(const struct profile *from, struct profile *into)
{
	struct profile tables = *from;

	tables.rows.len = tables.steps.len = 0;
	profile_merge(into, &tables);
	VEC_EACH(row, &from->rows) {
		AUTO(mem_release)
		char *name = table_owner_title(from, row->thread, BY_ENDPOINT, NULL);
		uint32_t root =
			profile_add_stack(into, NO_CALLER, profile_add_marker_frame(into, name));

		columns_add(profile_add_row(into, stack_under(into, root, row->stack), row->thread)
				    ->values,
			    row->values);
	}
}
