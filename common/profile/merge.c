#include "common/profile/profile.h"

/* For each table, the id in the merged profile of every entry of the one being added. */
struct renumbering {
	uint32_t *strings, *functions, *frames, *stacks, *processes, *threads;
};

static uint32_t *ids_for(const struct intern *table)
{
	return xcalloc(intern_count(table), sizeof(uint32_t));
}

static void merge_code(struct profile *into, const struct profile *from, struct renumbering *ids)
{
	for (uint32_t i = 0; i < intern_count(&from->functions); i++) {
		struct function function = *profile_function(from, i);

		function.name = ids->strings[function.name];
		function.file = ids->strings[function.file];
		ids->functions[i] = profile_add_function(into, function);
	}
	for (uint32_t i = 0; i < intern_count(&from->frames); i++) {
		struct frame frame = *profile_frame(from, i);

		frame.function = ids->functions[frame.function];
		frame.opcode = ids->strings[frame.opcode];
		ids->frames[i] = profile_add_frame(into, frame);
	}
	for (uint32_t i = 0; i < intern_count(&from->stacks); i++) {
		const struct stack *stack = profile_stack(from, i);
		uint32_t caller =
			stack->caller == NO_CALLER ? NO_CALLER : ids->stacks[stack->caller];

		ids->stacks[i] = profile_add_stack(into, caller, ids->frames[stack->frame]);
	}
}

static void merge_threads(struct profile *into, const struct profile *from, struct renumbering *ids)
{
	for (uint32_t i = 0; i < intern_count(&from->processes); i++) {
		struct process process = *profile_process(from, i);

		process.command = ids->strings[process.command];
		process.python = ids->strings[process.python];
		process.directory = ids->strings[process.directory];
		ids->processes[i] = profile_add_process(into, process);
	}
	for (uint32_t i = 0; i < intern_count(&from->threads); i++) {
		struct thread thread = *profile_thread(from, i);

		thread.process = ids->processes[thread.process];
		thread.name = ids->strings[thread.name];
		thread.windows = ids->strings[thread.windows];
		ids->threads[i] = profile_add_thread(into, thread);
	}
}

static void merge_numbers(struct profile *into, const struct profile *from,
			  const struct renumbering *ids)
{
	VEC_EACH(row, &from->rows) {
		struct row *sum =
			profile_add_row(into, ids->stacks[row->stack], ids->threads[row->thread]);

		for (size_t column = 0; column < STORED_COLUMN_COUNT; column++)
			sum->values[column] += row->values[column];
	}
	VEC_EACH(point, &from->memory) {
		struct memory_point copy = *point;

		copy.process = ids->processes[copy.process];
		vec_push(&into->memory, copy);
	}
	VEC_EACH(event, &from->events)
		vec_push(&into->events, *event);
	VEC_EACH(mark, &from->marks)
		profile_add_mark(into, (struct mark){ mark->time_ns, ids->strings[mark->name] });
	VEC_EACH(window, &from->windows)
		profile_add_window(into, (struct window){ window->start_ns, window->end_ns,
							  ids->strings[window->name] });
	VEC_EACH(span, &from->spans)
		profile_add_span(into, *span);
	for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
		into->counters[counter] += from->counters[counter];
}

void profile_merge(struct profile *into, const struct profile *from)
{
	struct renumbering ids = {
		ids_for(&from->strings), ids_for(&from->functions), ids_for(&from->frames),
		ids_for(&from->stacks),	 ids_for(&from->processes), ids_for(&from->threads),
	};

	for (uint32_t i = 0; i < intern_count(&from->strings); i++)
		ids.strings[i] = profile_add_string(into, profile_string(from, i));
	merge_code(into, from, &ids);
	merge_threads(into, from, &ids);
	merge_numbers(into, from, &ids);
	into->measured |= from->measured;
	into->cores = MAX(into->cores, from->cores);
	if (from->rate_hz)
		into->rate_hz = from->rate_hz;
	if (!into->name)
		into->name = ids.strings[from->name];

	free(ids.strings);
	free(ids.functions);
	free(ids.frames);
	free(ids.stacks);
	free(ids.processes);
	free(ids.threads);
}
