#include "cli/query/filter.h"

#include "cli/query/endpoints.h"
#include "cli/query/openings.h"
#include "cli/query/scaffolding.h"
#include "common/base/text.h"

#include <fnmatch.h>
#include <stdio.h>

#define FRAME_OF_ENDPOINT "[%s]"

enum verdict {
	HIDDEN,
	DISPATCHER, /* hidden, and under `mine` its callers are not charged with what it calls */
	SELECTED,
	/* Code with no file is the user's at the root (python -c), but not in a dataclass. */
	SELECTED_AT_ROOT,
};

/* What became of a stack. */
struct rewritten {
	uint32_t stack; /* NO_CALLER when no frame is left */
	bool leaf_hidden, has_file;
	bool handed_over; /* a dispatcher lies between the leaf and the last frame that is left */
	bool is_launcher; /* all its frames are a launcher's */
};

void filter_deinit(struct filter *filter)
{
	vec_deinit(&filter->include);
	vec_deinit(&filter->exclude);
	vec_deinit(&filter->threads);
	vec_deinit(&filter->endpoints);
}

bool filter_is_empty(const struct filter *filter)
{
	return !filter->mine && !filter->include.len && !filter->exclude.len &&
	       !filter->ends_in_endpoint && !filter->request_waits && !filter_picks_threads(filter);
}

bool filter_picks_threads(const struct filter *filter)
{
	return filter->threads.len || filter->endpoints.len || filter->pid || filter->tid ||
	       filter->owner;
}

bool filter_picks_endpoints(const struct filter *filter)
{
	return filter->endpoints.len || (filter->owner && filter->owner_by == BY_ENDPOINT);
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
	const char *installed = filter->mine ? filter_library_path(file) : NULL;
	enum verdict hidden =
		installed && scaffolding_dispatches(name, installed) ? DISPATCHER : HIDDEN;

	if (any_fits_code(&filter->exclude, name, file, library))
		return hidden;
	if (filter->include.len)
		return any_fits_code(&filter->include, name, file, library) ? SELECTED : hidden;
	if (installed || (filter->mine && *library))
		return hidden;
	if (filter->mine &&
	    (file[0] == '<' || function_is_below_python(profile, profile_function(profile, id))))
		return SELECTED_AT_ROOT;
	return SELECTED;
}

static bool takes_endpoint(const struct filter *filter, const char *endpoint)
{
	VEC_EACH(pattern, &filter->endpoints)
		if (endpoint_matches(*pattern, endpoint))
			return true;
	return !filter->endpoints.len;
}

/* Of a thread's windows, the one that the filter wants if it has that one. */
static char *owner_of(const struct filter *filter, const struct profile *profile, uint32_t id)
{
	const char *names = profile_string(profile, profile_thread(profile, id)->windows);

	for (char *name; filter->owner_by == BY_WINDOW && (name = openings_next_name(&names));
	     free(name))
		if (text_equal(name, filter->owner))
			return name;
	return table_owner(profile, id, filter->owner_by, filter->label);
}

bool filter_takes_thread(const struct filter *filter, const struct profile *profile, uint32_t id)
{
	const struct thread *thread = profile_thread(profile, id);
	char tid[16];

	if (!takes_endpoint(filter, profile_string(profile, thread->endpoint)) ||
	    (filter->tid && filter->tid != thread->tid) ||
	    (filter->pid && filter->pid != profile_process(profile, thread->process)->pid))
		return false;
	AUTO(mem_release)
	char *owner = filter->owner ? owner_of(filter, profile, id) : NULL;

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
		struct rewritten result = { .stack = NO_CALLER,
					    .is_launcher = filter->mine && !filter->include.len };

		if (stack->caller != NO_CALLER)
			result = stacks[stack->caller];
		result.leaf_hidden = verdict == HIDDEN || verdict == DISPATCHER ||
				     (verdict == SELECTED_AT_ROOT && result.has_file);
		result.handed_over =
			result.leaf_hidden && (result.handed_over || verdict == DISPATCHER);
		// A short script of the user's may look like a launcher, so it keeps its own time.
		if (result.is_launcher && result.leaf_hidden)
			result.stack = NO_CALLER;
		result.is_launcher =
			result.is_launcher && !result.leaf_hidden &&
			scaffolding_is_launcher(from, profile_frame(from, stack->frame));
		if (!result.leaf_hidden)
			result.stack = profile_add_stack(into, result.stack, stack->frame);
		result.has_file |= verdict == SELECTED;
		stacks[id] = result;
	}
	return stacks;
}

struct filtering {
	const struct filter *filter;
	struct profile *into;
	const struct rewritten *stacks;
	const bool *threads; /* whether each is selected */
};

static uint32_t add_marker(struct profile *profile, uint32_t caller, const char *name)
{
	return profile_add_stack(profile, caller, profile_add_marker_frame(profile, name));
}

/* The stack that is charged in place of `id`; NO_CALLER for none. `endpoint` is a string. */
static uint32_t charged_stack(const struct filtering *filtering, uint32_t id, uint32_t endpoint)
{
	const struct filter *filter = filtering->filter;
	struct rewritten rewritten = filtering->stacks[id];
	bool empty = rewritten.stack == NO_CALLER;

	if (!filter->mine)
		return empty || !rewritten.leaf_hidden
			       ? rewritten.stack
			       : add_marker(filtering->into, rewritten.stack, FRAME_HIDDEN);
	if (!empty && !rewritten.handed_over)
		return rewritten.stack;
	if (filter->keeps_library_stacks)
		return id;
	AUTO(mem_release)
	char *name =
		endpoint ? xasprintf(FRAME_OF_ENDPOINT, profile_string(filtering->into, endpoint))
			 : NULL;

	return add_marker(filtering->into, rewritten.stack, name ?: FRAME_LIBRARY);
}

bool filter_names_endpoint(struct place place)
{
	AUTO(mem_release) char *name = xasprintf(FRAME_OF_ENDPOINT, place.endpoint);

	return !*place.file && text_equal(place.function, name);
}

/* For time that cannot be left out. */
static uint32_t charged_or_hidden(const struct filtering *filtering, uint32_t id, uint32_t thread)
{
	uint32_t stack =
		charged_stack(filtering, id, profile_thread(filtering->into, thread)->endpoint);

	return stack != NO_CALLER ? stack : add_marker(filtering->into, NO_CALLER, FRAME_HIDDEN);
}

/* Gives the stack that the row went to, or NO_CALLER. */
static uint32_t copy_row(const struct filtering *filtering, const struct row *row,
			 uint64_t more_wait_ns)
{
	const struct filter *filter = filtering->filter;
	struct profile *into = filtering->into;
	uint32_t endpoint = profile_thread(into, row->thread)->endpoint;
	uint32_t stack = filtering->threads[row->thread]
				 ? charged_stack(filtering, row->stack, endpoint)
				 : NO_CALLER;

	if (stack == NO_CALLER)
		return stack;
	if (filter->ends_in_endpoint &&
	    !frame_is_marker(into, profile_stack(into, stack)->frame, FRAME_HIDDEN))
		stack = add_marker(into, stack,
				   endpoint ? profile_string(into, endpoint) : NO_ENDPOINT);
	// A maximum belongs to its own line, and says nothing about one of the callers.
	if (filter->mine && filtering->stacks[row->stack].leaf_hidden &&
	    row->values[COLUMN_MAX_LIVE])
		into->measured &= ~COLUMN_BIT(COLUMN_MAX_LIVE);
	uint64_t *values = profile_add_row(into, stack, row->thread)->values;

	columns_add(values, row->values);
	values[COLUMN_WAIT] += more_wait_ns;
	return stack;
}

static void copy_requests(const struct filtering *filtering, const struct profile *from)
{
	VEC_EACH(request, &from->requests) {
		if (!filtering->threads[request->thread])
			continue;
		profile_add_request(filtering->into, *request);
		REQUEST_EACH_PART(part, from, request) {
			struct request_part copy = *part;

			copy.stack = charged_or_hidden(filtering, part->stack, request->thread);
			profile_add_request_part(filtering->into, copy);
		}
	}
}

/* A step that was simply left out would let the one before it go on. */
static void copy_steps(const struct filtering *filtering, const struct profile *from)
{
	VEC_EACH(step, &from->steps) {
		struct step copy = *step;

		if (!filtering->threads[step->thread]) {
			copy.state = STEP_ENDED;
			copy.stack = NO_CALLER;
		}
		if (copy.stack != NO_CALLER)
			copy.stack = charged_or_hidden(filtering, step->stack, step->thread);
		vec_push(&filtering->into->steps, copy);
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
		threads[id] = filter_takes_thread(filter, from, id);
	const struct filtering filtering = { filter, into, stacks, threads };
	AUTO(mem_release) uint64_t *waits = request_waits_find(from, filter->request_waits);

	VEC_EACH(row, &from->rows) {
		uint32_t stack = copy_row(&filtering, row, waits[row - from->rows.items]);

		if (out_stacks)
			out_stacks[row - from->rows.items] = stack;
	}
	copy_steps(&filtering, from);
	copy_requests(&filtering, from);
	VEC_EACH(heap, &into->heaps)
		if (heap->peak_stack != NO_CALLER)
			heap->peak_stack = charged_stack(&filtering, heap->peak_stack, 0);
}
