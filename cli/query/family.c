#include "cli/query/family.h"

#include "cli/query/window.h"

#include <string.h>

#define LEFT_OUT UINT32_MAX

static const int64_t *start_of(const struct family *family, int32_t pid)
{
	return map_get(&family->starts, (uint32_t)pid);
}

static bool is_member(const struct family *family, const struct process *process)
{
	const int64_t *start_ns = start_of(family, process->pid);

	return process->pid == family->root_pid || (start_ns && *start_ns == process->start_ns);
}

static bool is_elder_member(const struct family *family, int32_t pid, const struct process *process)
{
	const int64_t *start_ns = start_of(family, pid);

	return pid == family->root_pid || (start_ns && *start_ns <= process->start_ns);
}

/* Its parent may be a shell, which is in no chunk. */
static bool descends(const struct family *family, const struct process *process)
{
	bool found = is_elder_member(family, process->parent_pid, process);

	for (size_t i = 0; i < PROCESS_ANCESTORS; i++)
		found |= is_elder_member(family, process->ancestor_pids[i], process);
	return found;
}

static void adopt_descendants(struct family *family, const struct profile *chunk)
{
	for (bool grown = true; grown;) {
		grown = false;
		for (uint32_t id = 0; id < intern_count(&chunk->processes); id++) {
			const struct process *process = profile_process(chunk, id);
			const int64_t *known_ns = start_of(family, process->pid);

			if (process->pid <= 0 || is_member(family, process) ||
			    (known_ns && *known_ns > process->start_ns))
				continue;
			// The pid has been given to another process, whose children may be
			// strangers.
			free(map_remove(&family->starts, (uint32_t)process->pid));
			if (!descends(family, process))
				continue;
			map_put(&family->starts, (uint32_t)process->pid,
				xmemdup(&process->start_ns, sizeof(process->start_ns)));
			grown = true;
		}
	}
}

/* The earlier owner of a pid that was used twice may be in the same chunk. */
static bool belongs(const struct family *family, const struct process *process)
{
	return is_member(family, process) || descends(family, process);
}

static void copy_code(const struct profile *from, struct profile *into)
{
	struct profile code = { .strings = from->strings,
				.functions = from->functions,
				.frames = from->frames,
				.stacks = from->stacks,
				.marks = from->marks,
				.windows = from->windows,
				.measured = from->measured,
				.name = from->name,
				.rate_hz = from->rate_hz,
				.cores = from->cores };

	memcpy(code.counters, from->counters, sizeof(code.counters));
	profile_merge(into, &code);
}

/* `processes` and `threads` have the new id of each of `from`'s, or LEFT_OUT. */
static void copy_deaths(const struct profile *from, const uint32_t *processes,
			const uint32_t *threads, struct profile *into)
{
	VEC_EACH(death, &from->deaths) {
		struct death copy = *death;
		bool is_kept = (copy.process = processes[death->process]) != LEFT_OUT;

		for (size_t i = 0; i < copy.thread_count; i++) {
			copy.threads[i].thread = threads[copy.threads[i].thread];
			is_kept &= copy.threads[i].thread != LEFT_OUT;
		}
		if (is_kept)
			vec_push(&into->deaths, copy);
	}
}

/* `processes` has the new id of each of `from`'s processes, or LEFT_OUT. */
static void copy_samples(const struct profile *from, const uint32_t *processes,
			 struct profile *into)
{
	AUTO(mem_release)
	uint32_t *threads = xcalloc(intern_count(&from->threads), sizeof(*threads));
	uint64_t taken = 0;

	for (uint32_t id = 0; id < intern_count(&from->threads); id++) {
		struct thread thread = *profile_thread(from, id);

		thread.process = processes[thread.process];
		threads[id] =
			thread.process == LEFT_OUT ? LEFT_OUT : profile_add_thread(into, thread);
	}
	VEC_EACH(row, &from->rows) {
		if (threads[row->thread] == LEFT_OUT)
			continue;
		columns_add(profile_add_row(into, row->stack, threads[row->thread])->values,
			    row->values);
		taken += row->values[COLUMN_SAMPLES];
	}
	VEC_EACH(step, &from->steps) {
		struct step copy = *step;

		copy.thread = threads[step->thread];
		if (copy.thread != LEFT_OUT)
			vec_push(&into->steps, copy);
	}
	VEC_EACH(request, &from->requests)
		if (threads[request->thread] != LEFT_OUT)
			profile_copy_request(into, from, request, threads[request->thread]);
	copy_deaths(from, processes, threads, into);
	window_share_counters(into, taken);
	// A quota holds back all of a cgroup's processes at once, so none has a mere share of that.
	for (size_t id = COUNTER_QUOTA_PERIODS; id <= COUNTER_THROTTLED_MILLICORES; id++)
		into->counters[id] = from->counters[id];
}

static void copy_window_sums(const struct profile *from, const uint32_t *processes,
			     struct profile *into)
{
	VEC_EACH(sum, &from->window_sums) {
		struct window_sum copy = *sum;

		if (sum->process != EVERY_PROCESS && processes[sum->process] == LEFT_OUT)
			continue;
		if (sum->process != EVERY_PROCESS)
			copy.process = processes[sum->process];
		profile_add_window_sum(into, &copy);
	}
}

static void copy_memory(const struct profile *from, const uint32_t *processes, struct profile *into)
{
	VEC_EACH(point, &from->memory) {
		struct memory_point copy = *point;

		copy.process = processes[point->process];
		if (copy.process != LEFT_OUT)
			vec_push(&into->memory, copy);
	}
	VEC_EACH(heap, &from->heaps) {
		struct heap_state copy = *heap;

		copy.process = processes[heap->process];
		if (copy.process != LEFT_OUT)
			vec_push(&into->heaps, copy);
	}
}

/* A long chunk may begin before the family did, and end after it. */
static void copy_lifetime(const struct family *family, const struct profile *from,
			  struct profile *into)
{
	struct span life = { INT64_MAX, 0 };

	VEC_EACH(event, &from->events)
		if (event->pid == family->root_pid || start_of(family, event->pid))
			vec_push(&into->events, *event);
	for (uint32_t id = 0; id < intern_count(&into->processes); id++) {
		const struct process *process = profile_process(into, id);
		int64_t end_ns = INT64_MAX;

		VEC_EACH(event, &into->events)
			if (event->pid == process->pid && event->time_ns > process->start_ns &&
			    (event->kind == EVENT_EXIT || event->kind == EVENT_KILL))
				end_ns = event->time_ns;
		life.start_ns = MIN(life.start_ns, process->start_ns);
		life.end_ns = MAX(life.end_ns, end_ns);
	}
	VEC_EACH(span, &from->spans)
		profile_add_span(into, (struct span){ MAX(span->start_ns, life.start_ns),
						      MIN(span->end_ns, life.end_ns) });
	// Its last samples may come in the chunk after its exit.
	if (!into->spans.len && intern_count(&into->processes))
		VEC_EACH(span, &from->spans)
			profile_add_span(into, *span);
}

bool family_narrow(struct family *family, const struct profile *from, struct profile *into)
{
	uint32_t count = intern_count(&from->processes), members = 0;
	AUTO(mem_release) uint32_t *processes = xcalloc(count, sizeof(*processes));

	adopt_descendants(family, from);
	for (uint32_t id = 0; id < count; id++)
		processes[id] = belongs(family, profile_process(from, id)) ? members++ : LEFT_OUT;
	if (members == count)
		return false;
	copy_code(from, into);
	for (uint32_t id = 0; id < count; id++)
		if (processes[id] != LEFT_OUT)
			profile_add_process(into, *profile_process(from, id));
	copy_samples(from, processes, into);
	copy_memory(from, processes, into);
	copy_window_sums(from, processes, into);
	copy_lifetime(family, from, into);
	return true;
}

void family_deinit(struct family *family)
{
	map_deinit_and_free(&family->starts);
}
