#include "common/profile/profile.h"

/* For each table, the id in the merged profile of every entry of the one being added. */
struct renumbering {
	uint32_t *strings, *functions, *frames, *processes, *threads;
	uint32_t *stacks_plus_one; /* 0 until stack_or_none has added that stack */
	struct profile *into;
	const struct profile *from;
};

static uint32_t *ids_for(const struct intern *table)
{
	return xcalloc(intern_count(table), sizeof(uint32_t));
}

static uint32_t stack_or_none(const struct renumbering *ids, uint32_t stack)
{
	if (stack == NO_CALLER)
		return NO_CALLER;
	if (!ids->stacks_plus_one[stack]) {
		const struct stack *entry = profile_stack(ids->from, stack);
		uint32_t caller = stack_or_none(ids, entry->caller);

		ids->stacks_plus_one[stack] =
			profile_add_stack(ids->into, caller, ids->frames[entry->frame]) + 1;
	}
	return ids->stacks_plus_one[stack] - 1;
}

static void merge_code(struct profile *into, const struct profile *from, struct renumbering *ids)
{
	for (uint32_t i = 0; i < intern_count(&from->functions); i++) {
		struct function function = *profile_function(from, i);

		function.name = ids->strings[function.name];
		function.file = ids->strings[function.file];
		function.library = ids->strings[function.library];
		ids->functions[i] = profile_add_function(into, function);
	}
	for (uint32_t i = 0; i < intern_count(&from->frames); i++) {
		struct frame frame = *profile_frame(from, i);

		frame.function = ids->functions[frame.function];
		frame.opcode = ids->strings[frame.opcode];
		ids->frames[i] = profile_add_frame(into, frame);
	}
}

static void merge_threads(struct profile *into, const struct profile *from, struct renumbering *ids)
{
	for (uint32_t i = 0; i < intern_count(&from->processes); i++) {
		struct process process = *profile_process(from, i);

		process.command = ids->strings[process.command];
		process.python = ids->strings[process.python];
		process.directory = ids->strings[process.directory];
		process.host = ids->strings[process.host];
		process.labels = ids->strings[process.labels];
		ids->processes[i] = profile_add_process(into, process);
	}
	for (uint32_t i = 0; i < intern_count(&from->threads); i++) {
		struct thread thread = *profile_thread(from, i);

		thread.process = ids->processes[thread.process];
		thread.name = ids->strings[thread.name];
		thread.windows = ids->strings[thread.windows];
		thread.task = ids->strings[thread.task];
		thread.endpoint = ids->strings[thread.endpoint];
		ids->threads[i] = profile_add_thread(into, thread);
	}
}

/* For one process and each side of a merge: a bit for every rule by which that side gives way. */
struct yielding {
	uint8_t into, from;
};

static struct yielding merge_heap(struct heap_state *into, const struct heap_state *from)
{
	bool later = from->time_ns > into->time_ns;
	// Of two equal peaks, the first is the one that a line set.
	bool higher = from->peak_bytes > into->peak_bytes ||
		      (from->peak_bytes == into->peak_bytes && from->peak_ns < into->peak_ns);
	uint8_t taken = (uint8_t)(later << MERGE_LATEST | higher << MERGE_AT_PEAK);

	if (later) {
		into->since_ns = from->since_ns;
		into->time_ns = from->time_ns;
		into->live_bytes = from->live_bytes;
		into->python_live_bytes = from->python_live_bytes;
	}
	if (higher) {
		into->peak_ns = from->peak_ns;
		into->peak_stack = from->peak_stack;
		into->peak_bytes = from->peak_bytes;
		into->python_peak_bytes = from->python_peak_bytes;
	}
	into->interval_bytes = MAX(into->interval_bytes, from->interval_bytes);
	return (struct yielding){ taken, taken ^ (1 << MERGE_LATEST | 1 << MERGE_AT_PEAK) };
}

static void clear_by_rule(uint64_t values[STORED_COLUMN_COUNT], uint8_t rules)
{
	for (size_t id = COLUMN_LIVE; rules && id <= COLUMN_AT_PEAK; id++)
		if (rules & 1 << columns[id].merge)
			values[id] = 0;
}

static void merge_rows(struct profile *into, const struct profile *from,
		       const struct renumbering *ids)
{
	AUTO(mem_release)
	struct yielding *yields = xcalloc(intern_count(&into->processes), sizeof(*yields));
	bool replaces = false;

	VEC_EACH(heap, &from->heaps) {
		struct heap_state copy = *heap;

		copy.process = ids->processes[copy.process];
		copy.peak_stack = stack_or_none(ids, copy.peak_stack);
		struct heap_state *known = profile_find_heap(into, copy.process);

		if (known)
			yields[copy.process] = merge_heap(known, &copy);
		else
			vec_push(&into->heaps, copy);
		replaces |= yields[copy.process].into != 0;
	}
	for (size_t i = 0; replaces && i < into->rows.len; i++) {
		struct row *row = &into->rows.items[i];

		clear_by_rule(row->values, yields[profile_thread(into, row->thread)->process].into);
	}
	VEC_EACH(row, &from->rows) {
		struct row copy = *row;

		copy.thread = ids->threads[copy.thread];
		clear_by_rule(copy.values, yields[profile_thread(into, copy.thread)->process].from);
		columns_add(
			profile_add_row(into, stack_or_none(ids, copy.stack), copy.thread)->values,
			copy.values);
	}
}

static void merge_window_sums(struct profile *into, const struct profile *from,
			      const struct renumbering *ids)
{
	VEC_EACH(sum, &from->window_sums) {
		struct window_sum copy = *sum;

		copy.name = ids->strings[sum->name];
		if (sum->process != EVERY_PROCESS)
			copy.process = ids->processes[sum->process];
		profile_add_window_sum(into, &copy);
	}
}

static void merge_timeline(struct profile *into, const struct profile *from,
			   const struct renumbering *ids)
{
	VEC_EACH(step, &from->steps)
		vec_push(&into->steps,
			 (struct step){ step->time_ns, step->task, ids->strings[step->task_name],
					stack_or_none(ids, step->stack), ids->threads[step->thread],
					step->state });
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

static void merge_requests(struct profile *into, const struct profile *from,
			   const struct renumbering *ids)
{
	VEC_EACH(request, &from->requests) {
		profile_add_request(into, *request)->thread = ids->threads[request->thread];
		REQUEST_EACH_PART(part, from, request) {
			struct request_part copy = *part;

			copy.stack = stack_or_none(ids, copy.stack);
			profile_add_request_part(into, copy);
		}
	}
}

static void merge_deaths(struct profile *into, const struct profile *from,
			 const struct renumbering *ids)
{
	VEC_EACH(death, &from->deaths) {
		struct death copy = *death;

		copy.process = ids->processes[copy.process];
		copy.sender_name = ids->strings[copy.sender_name];
		for (size_t i = 0; i < copy.thread_count; i++) {
			copy.threads[i].thread = ids->threads[copy.threads[i].thread];
			copy.threads[i].stack = stack_or_none(ids, copy.threads[i].stack);
		}
		for (size_t i = 0; i < copy.line_count; i++)
			copy.lines[i].stack = stack_or_none(ids, copy.lines[i].stack);
		vec_push(&into->deaths, copy);
	}
}

static void merge(struct profile *into, const struct profile *from, bool keeps_unused_stacks,
		  const struct renaming *renaming)
{
	struct renumbering ids = {
		ids_for(&from->strings),
		ids_for(&from->functions),
		ids_for(&from->frames),
		ids_for(&from->processes),
		ids_for(&from->threads),
		ids_for(&from->stacks),
		into,
		from,
	};

	for (uint32_t i = 0; i < intern_count(&from->strings); i++) {
		const char *text = profile_string(from, i);

		ids.strings[i] = profile_add_string(
			into, renaming ? renaming->replace(renaming->context, text) : text);
	}
	merge_code(into, from, &ids);
	for (uint32_t i = 0; keeps_unused_stacks && i < intern_count(&from->stacks); i++)
		stack_or_none(&ids, i);
	merge_threads(into, from, &ids);
	merge_rows(into, from, &ids);
	merge_timeline(into, from, &ids);
	merge_window_sums(into, from, &ids);
	merge_requests(into, from, &ids);
	merge_deaths(into, from, &ids);
	into->measured |= from->measured;
	into->cores = MAX(into->cores, from->cores);
	if (from->rate_hz)
		into->rate_hz = from->rate_hz;
	if (!into->name)
		into->name = ids.strings[from->name];

	free(ids.strings);
	free(ids.functions);
	free(ids.frames);
	free(ids.stacks_plus_one);
	free(ids.processes);
	free(ids.threads);
}

void profile_merge(struct profile *into, const struct profile *from)
{
	merge(into, from, true, NULL);
}

void profile_rename(struct profile *profile, const struct renaming *renaming)
{
	AUTO(profile_deinit) struct profile old = *profile;

	profile_init(profile);
	merge(profile, &old, false, renaming);
}

void profile_drop_unused_stacks(struct profile *profile)
{
	profile_rename(profile, NULL);
}
