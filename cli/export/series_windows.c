#include "cli/export/series_windows.h"

#include "cli/query/openings.h"
#include "cli/query/window.h"

#include <string.h>

static uint32_t add_name(struct intern *names, const char *name)
{
	return intern_add(names, name, strlen(name));
}

/* Narrowing copies all of a chunk's tables, so it is given only what bears on the window's time. */
static void narrow_time(const struct recording *recording, const struct profile *chunk,
			const char *name, bool has_rows, struct profile *into)
{
	AUTO(mem_release) char *listed = xasprintf("%s\n", name);
	AUTO(profile_deinit) struct profile bare;

	profile_init(&bare);
	VEC_EACH(span, &chunk->spans)
		profile_add_span(&bare, *span);
	openings_by_name(chunk, name, &bare);
	if (has_rows) {
		struct thread thread = { .process =
						 profile_add_process(&bare, (struct process){ 0 }),
					 .windows = profile_add_string(&bare, listed) };
		uint32_t frame = profile_add_marker_frame(&bare, FRAME_UNKNOWN);

		profile_add_row(&bare, profile_add_stack(&bare, NO_CALLER, frame),
				profile_add_thread(&bare, thread))
			->values[COLUMN_SAMPLES] = 1;
	}
	window_narrow(&(struct period){ .window = name }, recording, &bare, into);
}

static struct profile *time_of(struct window_times *times, const char *name)
{
	uint32_t id = add_name(&times->names, name);

	if (id == times->times.len) {
		vec_push(&times->times, xmalloc(sizeof(struct profile)));
		profile_init(times->times.items[id]);
	}
	return times->times.items[id];
}

void window_times_add(struct window_times *times, const struct recording *recording,
		      const struct profile *chunk)
{
	AUTO(intern_deinit) struct intern names = { 0 };
	struct span extent = profile_extent(chunk);

	for (uint32_t id = 0; id < intern_count(&chunk->threads); id++) {
		const char *rest = profile_string(chunk, profile_thread(chunk, id)->windows);

		for (char *name; (name = openings_next_name(&rest)); free(name))
			add_name(&names, name);
	}
	uint32_t with_rows = intern_count(&names);

	VEC_EACH(sum, &chunk->window_sums)
		add_name(&names, profile_string(chunk, sum->name));
	VEC_EACH(opening, &recording->windows)
		if (opening->start_ns < extent.end_ns &&
		    (!opening->end_ns || opening->end_ns > extent.start_ns))
			add_name(&names, opening->name);
	for (uint32_t id = 0; id < intern_count(&names); id++) {
		AUTO(profile_deinit) struct profile part;

		profile_init(&part);
		narrow_time(recording, chunk, intern_get(&names, id), id < with_rows, &part);
		VEC_EACH(span, &part.spans)
			profile_add_span(time_of(times, intern_get(&names, id)), *span);
	}
}

void window_times_take(struct window_times *times, const struct recording *recording,
		       struct profile *book, series_window_vec *out)
{
	AUTO(profile_deinit) struct profile sums;

	profile_init(&sums);
	VEC_EACH(opening, &recording->windows)
		openings_add_unsummed(book, opening, profile_extent(book));
	openings_by_name(book, NULL, &sums);
	for (uint32_t id = 0; id < times->times.len; id++) {
		const char *name = intern_get(&times->names, id);
		const struct window_sum *sum = openings_find(&sums, name);
		struct series_window window = { .name = profile_add_string(book, name),
						.extent = profile_extent(times->times.items[id]),
						.recorded_ns = profile_duration_ns(
							times->times.items[id]) };

		if (sum)
			window_sum_merge(&window.sum, sum);
		vec_push(out, window);
	}
	VEC_EACH(sum, &book->window_sums)
		histogram_deinit(&sum->closed);
	book->window_sums.len = 0;
	intern_deinit(&book->window_keys);
	book->window_keys = (struct intern){ 0 };
	window_times_deinit(times);
}

void window_times_deinit(struct window_times *times)
{
	VEC_EACH(time, &times->times) {
		profile_deinit(*time);
		free(*time);
	}
	vec_deinit(&times->times);
	intern_deinit(&times->names);
	*times = (struct window_times){ 0 };
}

void series_window_vec_deinit(series_window_vec *windows)
{
	VEC_EACH(window, windows)
		histogram_deinit(&window->sum.closed);
	vec_deinit(windows);
}
