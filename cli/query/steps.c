#include "cli/query/steps.h"

#include "common/base/text.h"

#define NO_FUNCTION UINT32_MAX

struct splitter {
	struct profile *profile;
	struct intern tasks;
	VEC(uint32_t) roots; /* for each task: the function of its coroutine, if it ever awaited */
};

static uint32_t *root_of(struct splitter *splitter, const struct step *step)
{
	const uint64_t key[] = { profile_thread(splitter->profile, step->thread)->process,
				 step->task };
	uint32_t id = intern_add(&splitter->tasks, key, sizeof(key));

	if (id == splitter->roots.len)
		vec_push(&splitter->roots, NO_FUNCTION);
	return &splitter->roots.items[id];
}

static uint32_t outermost_function(const struct profile *profile, uint32_t id)
{
	while (profile_stack(profile, id)->caller != NO_CALLER)
		id = profile_stack(profile, id)->caller;
	return profile_frame(profile, profile_stack(profile, id)->frame)->function;
}

static bool runs_callbacks(const struct profile *profile, const struct function *function)
{
	const char *name = profile_string(profile, function->name);

	return (text_equal(name, "Handle._run") || text_equal(name, "_run")) &&
	       text_ends_with(profile_string(profile, function->file), "asyncio/events.py");
}

/* A running task has its thread's whole stack, of which the event loop's part is cut off. */
static uint32_t own_stack(struct profile *profile, uint32_t leaf, uint32_t root)
{
	uint32_t frames[PROFILE_MAX_DEPTH], stack = NO_CALLER;
	size_t count = 0, from_root = 0, python = 0;

	for (uint32_t id = leaf; id != NO_CALLER && count < ARRAY_LEN(frames);
	     id = profile_stack(profile, id)->caller) {
		uint32_t frame = profile_stack(profile, id)->frame;
		uint32_t function = profile_frame(profile, frame)->function;

		if (python && runs_callbacks(profile, profile_function(profile, function)))
			break;
		frames[count++] = frame;
		if (function == root)
			from_root = count;
		if (!profile_function(profile, function)->library)
			python = count;
	}
	for (size_t i = from_root ?: python ?: count; i-- > 0;)
		stack = profile_add_stack(profile, stack, frames[i]);
	return stack;
}

static void split(const struct profile *from, struct profile *into)
{
	struct splitter splitter = { .profile = into };
	struct profile tables = *from;

	tables.rows.len = tables.steps.len = 0;
	profile_merge(into, &tables);
	VEC_EACH(step, &from->steps)
		if (step->state == STEP_AWAITING && step->stack != NO_CALLER)
			*root_of(&splitter, step) = outermost_function(from, step->stack);
	VEC_EACH(step, &from->steps) {
		struct step copy = *step;

		if (step->task && step->state <= STEP_WAITING) {
			copy.stack = own_stack(into, step->stack, *root_of(&splitter, step));
			vec_push(&into->steps, copy);
			copy = *step;
			copy.task = 0;
		}
		vec_push(&into->steps, copy);
	}
	intern_deinit(&splitter.tasks);
	vec_deinit(&splitter.roots);
}

int steps_compare_processes(const struct process *a, const struct process *b)
{
	return COMPARE(a->host, b->host) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->pid, b->pid);
}

static int compare_tracks(const struct profile *profile, const struct step *a, const struct step *b)
{
	const struct thread *of_a = profile_thread(profile, a->thread),
			    *of_b = profile_thread(profile, b->thread);
	int order = steps_compare_processes(profile_process(profile, of_a->process),
					    profile_process(profile, of_b->process));

	if (order)
		return order;
	return a->task || b->task ? COMPARE(a->task, b->task) : COMPARE(of_a->tid, of_b->tid);
}

bool steps_share_track(const struct profile *profile, const struct step *a, const struct step *b)
{
	return !compare_tracks(profile, a, b);
}

/* Of two steps at one moment, the one that was recorded later stands. */
static int compare_steps(const void *a_pointer, const void *b_pointer, void *profile)
{
	const struct step *a = *(const struct step *const *)a_pointer,
			  *b = *(const struct step *const *)b_pointer;

	return compare_tracks(profile, a, b) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a, b);
}

void steps_sort_out(const struct profile *from, const struct filter *filter, struct profile *into)
{
	AUTO(profile_deinit) struct profile apart;

	profile_init(&apart);
	split(from, &apart);
	filter_apply(filter, &apart, into);
	size_t len = into->steps.len;
	AUTO(mem_release) const struct step **order = xcalloc(len, sizeof(const struct step *));

	for (size_t i = 0; i < len; i++)
		order[i] = &into->steps.items[i];
	qsort_r(order, len, sizeof(const struct step *), compare_steps, into);
	apart.steps.len = 0;
	for (size_t i = 0; i < len; i++)
		vec_push(&apart.steps, *order[i]);
	for (size_t i = 0; i < len; i++)
		into->steps.items[i] = apart.steps.items[i];
}
