#include "cli/query/filter.h"

#include "common/base/text.h"

#include <fnmatch.h>
#include <stdio.h>

enum verdict {
	HIDDEN,
	SELECTED,
	/* Code with no file is the user's at the root (python -c), but not in a dataclass. */
	SELECTED_AT_ROOT,
};

/* What became of a stack. */
struct rewritten {
	uint32_t stack; /* NO_CALLER when no frame is left */
	bool leaf_hidden, has_file;
};

void filter_deinit(struct filter *filter)
{
	vec_deinit(&filter->include);
	vec_deinit(&filter->exclude);
	vec_deinit(&filter->threads);
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->mine && !filter->include.len && !filter->exclude.len &&
	       !filter->threads.len && !filter->pid && !filter->tid && !filter->owner;
}

static bool matches(const char *pattern, const char *text)
{
	return text_equal(pattern, text) || fnmatch(pattern, text, 0) == 0;
}

bool filter_path_matches(const char *pattern, const char *path)
{
	while (!matches(pattern, path)) {
		path = strchr(path, '/');
		if (!path++)
			return false;
	}
	return true;
}

const char *filter_library_path(const char *path)
{
	static const char *const folders[] = { "/site-packages/", "/dist-packages/", "/lib/python3",
					       "/lib64/python3" };

	if (text_starts_with(path, "<frozen "))
		return path;
	for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
		const char *found = strstr(path, folders[i]);
		const char *slash = found ? strchr(found + strlen(folders[i]) - 1, '/') : NULL;

		if (slash)
			return slash + 1;
	}
	return NULL;
}

static bool any_fits_code(const pattern_vec *patterns, const char *name, const char *file,
			  const char *library)
{
	const char *dot = strrchr(name, '.');

	VEC_EACH(pattern, patterns)
		if (matches(*pattern, name) || (dot && text_equal(*pattern, dot + 1)) ||
		    (*file && filter_path_matches(*pattern, file)) ||
		    (*library && filter_path_matches(*pattern, library)))
			return true;
	return false;
}

static enum verdict judge(const struct filter *filter, const struct profile *profile, uint32_t id)
{
	const char *name = profile_string(profile, profile_function(profile, id)->name);
	const char *file = profile_string(profile, profile_function(profile, id)->file);
	const char *library = profile_string(profile, profile_function(profile, id)->library);

	if (any_fits_code(&filter->exclude, name, file, library))
		return HIDDEN;
	if (filter->include.len)
		return any_fits_code(&filter->include, name, file, library) ? SELECTED : HIDDEN;
	if (filter->mine && (*library || filter_library_path(file)))
		return HIDDEN;
	if (filter->mine &&
	    (file[0] == '<' || function_is_below_python(profile, profile_function(profile, id))))
		return SELECTED_AT_ROOT;
	return SELECTED;
}

static bool thread_selected(const struct filter *filter, const struct profile *profile, uint32_t id)
{
	const struct thread *thread = profile_thread(profile, id);
	char tid[16];

	if ((filter->tid && filter->tid != thread->tid) ||
	    (filter->pid && filter->pid != profile_process(profile, thread->process)->pid))
		return false;
	AUTO(mem_release)
	char *owner =
		filter->owner ? table_owner(profile, id, filter->owner_by, filter->label) : NULL;

	if (owner && !text_equal(owner, filter->owner))
		return false;
	snprintf(tid, sizeof(tid), "%d", thread->tid);
	VEC_EACH(pattern, &filter->threads)
		if (text_equal(*pattern, tid) ||
		    matches(*pattern, profile_string(profile, thread->name)))
			return true;
	return !filter->threads.len;
}

static struct rewritten *rewrite_stacks(const struct filter *filter, const struct profile *from,
					struct profile *into)
{
	uint32_t function_count = intern_count(&from->functions);
	AUTO(mem_release) enum verdict *verdicts = xcalloc(function_count, sizeof(*verdicts));
	struct rewritten *stacks = xcalloc(intern_count(&from->stacks), sizeof(*stacks));

	for (uint32_t id = 0; id < function_count; id++)
		verdicts[id] = judge(filter, from, id);
	for (uint32_t id = 0; id < intern_count(&from->stacks); id++) {
		const struct stack *stack = profile_stack(from, id);
		enum verdict verdict = verdicts[profile_frame(from, stack->frame)->function];
		struct rewritten result = { .stack = NO_CALLER };

		if (stack->caller != NO_CALLER)
			result = stacks[stack->caller];
		result.leaf_hidden =
			verdict == HIDDEN || (verdict == SELECTED_AT_ROOT && result.has_file);
		if (!result.leaf_hidden)
			result.stack = profile_add_stack(into, result.stack, stack->frame);
		result.has_file |= verdict == SELECTED;
		stacks[id] = result;
	}
	return stacks;
}

/* The stack that is charged in place of `id`; NO_CALLER for none. */
static uint32_t charged_stack(const struct filter *filter, struct profile *into,
			      const struct rewritten *stacks, uint32_t id)
{
	struct rewritten rewritten = stacks[id];
	bool empty = rewritten.stack == NO_CALLER;

	if (filter->mine && empty && filter->keeps_library_stacks)
		return id;
	if (filter->mine ? !empty : empty || !rewritten.leaf_hidden)
		return rewritten.stack;
	return profile_add_stack(
		into, rewritten.stack,
		profile_add_marker_frame(into, filter->mine ? FRAME_LIBRARY : FRAME_HIDDEN));
}

/* For time that cannot be left out. */
static uint32_t charged_or_hidden(const struct filter *filter, struct profile *into,
				  const struct rewritten *stacks, uint32_t id)
{
	uint32_t stack = charged_stack(filter, into, stacks, id);

	return stack != NO_CALLER ? stack
				  : profile_add_stack(into, NO_CALLER,
						      profile_add_marker_frame(into, FRAME_HIDDEN));
}

static void copy_requests(const struct filter *filter, const struct profile *from,
			  struct profile *into, const struct rewritten *stacks, const bool *threads)
{
	VEC_EACH(request, &from->requests) {
		if (!threads[request->thread])
			continue;
		profile_add_request(into, *request);
		REQUEST_EACH_PART(part, from, request) {
			struct request_part copy = *part;

			copy.stack = charged_or_hidden(filter, into, stacks, part->stack);
			profile_add_request_part(into, copy);
		}
	}
}

static void copy_steps(const struct filter *filter, const struct profile *from,
		       struct profile *into, const struct rewritten *stacks, const bool *threads)
{
	VEC_EACH(step, &from->steps) {
		struct step copy = *step;

		if (!threads[step->thread])
			continue;
		// Left out, it would let the step before it go on.
		if (step->stack != NO_CALLER)
			copy.stack = charged_or_hidden(filter, into, stacks, step->stack);
		vec_push(&into->steps, copy);
	}
}

void filter_apply(const struct filter *filter, const struct profile *from, struct profile *into)
{
	filter_apply_tracing(filter, from, into, NULL);
}

void filter_apply_tracing(const struct filter *filter, const struct profile *from,
			  struct profile *into, uint32_t *out_stacks)
{
	struct profile tables = *from;

	tables.rows.len = tables.steps.len = tables.requests.len = 0;
	profile_merge(into, &tables);

	AUTO(mem_release) struct rewritten *stacks = rewrite_stacks(filter, from, into);
	AUTO(mem_release) bool *threads = xcalloc(intern_count(&from->threads), sizeof(*threads));

	for (uint32_t id = 0; id < intern_count(&from->threads); id++)
		threads[id] = thread_selected(filter, from, id);
	VEC_EACH(row, &from->rows) {
		uint32_t stack = threads[row->thread]
					 ? charged_stack(filter, into, stacks, row->stack)
					 : NO_CALLER;

		if (out_stacks)
			out_stacks[row - from->rows.items] = stack;
		if (stack == NO_CALLER)
			continue;
		// A maximum belongs to its own line, and says nothing about one of the callers.
		if (filter->mine && stacks[row->stack].leaf_hidden && row->values[COLUMN_MAX_LIVE])
			into->measured &= ~COLUMN_BIT(COLUMN_MAX_LIVE);
		columns_add(profile_add_row(into, stack, row->thread)->values, row->values);
	}
	copy_steps(filter, from, into, stacks, threads);
	copy_requests(filter, from, into, stacks, threads);
	VEC_EACH(heap, &into->heaps)
		if (heap->peak_stack != NO_CALLER)
			heap->peak_stack = charged_stack(filter, into, stacks, heap->peak_stack);
}
