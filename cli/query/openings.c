#include "cli/query/openings.h"

#include "common/base/buffer.h"

#include <fnmatch.h>
#include <string.h>

bool openings_match(const char *pattern, const char *name)
{
	return !pattern || text_equal(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

bool openings_is_trouble(const char *name)
{
	return text_equal(name, WINDOW_LOST) || text_equal(name, WINDOW_LATE);
}

char *openings_next_name(const char **names)
{
	const char *start = *names, *end = strchr(start, '\n');

	if (!end)
		return NULL;
	*names = end + 1;
	return xasprintf("%.*s", (int)(end - start), start);
}

char *openings_join_names(const char *names)
{
	struct buffer text = { 0 };

	for (char *name; (name = openings_next_name(&names)); free(name))
		buffer_printf(&text, "%s%s", text.len ? " + " : "", name);
	return buffer_take(&text);
}

static const char *names_of(const struct profile *profile, uint32_t thread)
{
	return profile_string(profile, profile_thread(profile, thread)->windows);
}

char *openings_find_in(const struct profile *profile, uint32_t thread, const char *pattern)
{
	const char *names = names_of(profile, thread);
	char *name;

	while ((name = openings_next_name(&names)) && !openings_match(pattern, name))
		free(name);
	return name;
}

/* A narrowed profile keeps an empty sum of the other windows, only to tell that there were some. */
static bool is_wanted(const struct profile *profile, const struct window_sum *sum,
		      const char *pattern)
{
	const char *name = profile_string(profile, sum->name);

	return (sum->open_ns || sum->closed.count) && !openings_is_trouble(name) &&
	       openings_match(pattern, name);
}

void openings_add_by_name(struct profile *into, const char *name, const struct window_sum *sum)
{
	struct window_sum copy = *sum;

	copy.name = profile_add_string(into, name);
	copy.process = EVERY_PROCESS;
	profile_add_window_sum(into, &copy);
}

void openings_by_name(const struct profile *from, const char *pattern, struct profile *into)
{
	VEC_EACH(sum, &from->window_sums)
		if (is_wanted(from, sum, pattern))
			openings_add_by_name(into, profile_string(from, sum->name), sum);
}

const struct window_sum *openings_find(const struct profile *by_name, const char *name)
{
	uint32_t key[] = { 0, EVERY_PROCESS }, id;

	return intern_find(&by_name->strings, name, strlen(name), &key[0]) &&
			       intern_find(&by_name->window_keys, key, sizeof(key), &id)
		       ? &by_name->window_sums.items[id]
		       : NULL;
}

struct window_sum openings_total(const struct profile *profile, const char *pattern)
{
	struct window_sum total = { 0 };

	VEC_EACH(sum, &profile->window_sums)
		if (is_wanted(profile, sum, pattern))
			window_sum_merge(&total, sum);
	return total;
}

double openings_worth(const struct window_sum *sum)
{
	double count = (double)sum->closed.count;

	if (!sum->closed.total_ns || sum->open_ns <= 0)
		return count;
	return count * (double)sum->open_ns / (double)sum->closed.total_ns;
}

static uint32_t thread_in(struct profile *into, struct thread thread, const char *name)
{
	AUTO(mem_release) char *names = xasprintf("%s\n", name);

	thread.windows = profile_add_string(into, names);
	return profile_add_thread(into, thread);
}

static void split_row(const struct profile *from, const struct row *row, const char *pattern,
		      struct profile *into)
{
	const char *names = names_of(from, row->thread);

	if (!*names)
		columns_add(profile_add_row(into, row->stack, row->thread)->values, row->values);
	for (char *name; (name = openings_next_name(&names)); free(name)) {
		if (!openings_match(pattern, name))
			continue;
		uint32_t thread = thread_in(into, *profile_thread(from, row->thread), name);

		columns_add(profile_add_row(into, row->stack, thread)->values, row->values);
	}
}

void openings_split(const struct profile *from, const char *pattern, struct profile *into)
{
	struct profile tables = *from;

	tables.rows.len = tables.steps.len = tables.window_sums.len = 0;
	profile_merge(into, &tables);
	VEC_EACH(row, &from->rows)
		split_row(from, row, pattern, into);
	openings_by_name(from, pattern, into);
	VEC_EACH(sum, &into->window_sums) {
		struct thread nobody = { .process =
						 profile_add_process(into, (struct process){ 0 }) };
		uint32_t frame = profile_add_marker_frame(into, FRAME_UNKNOWN);

		profile_add_row(into, profile_add_stack(into, NO_CALLER, frame),
				thread_in(into, nobody, profile_string(into, sum->name)));
	}
}

void openings_add_unsummed(struct profile *into, const struct recording_event *opening,
			   struct span extent)
{
	AUTO(histogram_deinit) struct histogram closed = { 0 };
	int64_t end_ns = opening->end_ns ?: INT64_MAX;
	struct span within = { MAX(opening->start_ns, extent.start_ns),
			       MIN(end_ns, extent.end_ns) };

	if (opening->summed || within.end_ns <= within.start_ns || opening->start_ns < 0)
		return;
	if (end_ns <= extent.end_ns)
		histogram_add(&closed, end_ns - opening->start_ns);
	profile_add_window_sum(
		into, &(struct window_sum){ profile_add_string(into, opening->name), EVERY_PROCESS,
					    within, within.end_ns - within.start_ns, closed });
}
