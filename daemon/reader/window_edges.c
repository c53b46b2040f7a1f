#include "daemon/reader/window_edges.h"

#include "daemon/reader/steps.h"

#include <string.h>

void window_edges_gather(struct window_edges *edges, const struct ring *ring, uint64_t end)
{
	struct ring ahead = *ring;

	edges->ahead.len = edges->reached = 0;
	for (const struct record *record; (record = ring_peek(&ahead, end));
	     ahead.position += record->bytes)
		if (record->type == RECORD_WINDOW && record->bytes >= sizeof(struct record_window))
			vec_push(&edges->ahead, (const void *)record);
}

static void take_effect(struct tally *tally, struct image *image,
			const struct control_window *window)
{
	windows_apply(&image->windows, window, WINDOW_BY_TIME);
	steps_review(tally, image, window->time_ns);
}

void window_edges_precede(struct window_edges *edges, struct tally *tally, struct image *image,
			  const struct record_sample *sample)
{
	pid_t inner_tid = image_thread(image, sample->header.tid)->inner_tid;

	// Another thread's edge must wait, since the sleep that it ends may not be charged yet.
	for (size_t i = edges->reached; inner_tid && i < edges->ahead.len; i++) {
		const struct record_window *edge = edges->ahead.items[i];

		if (!edge || edge->window.inner_tid != inner_tid || edge->header.image != image->id)
			continue;
		if (edge->window.time_ns > sample->time_ns)
			return;
		take_effect(tally, image, &edge->window);
		edges->ahead.items[i] = NULL;
	}
}

void window_edges_reach(struct window_edges *edges, struct tally *tally, struct image *image,
			const struct record_window *record)
{
	bool is_new = edges->reached >= edges->ahead.len || edges->ahead.items[edges->reached];

	edges->reached++;
	if (image && is_new)
		take_effect(tally, image, &record->window);
	if (image)
		windows_apply(&image->windows, &record->window, WINDOW_BY_ORDER);
}

void window_edges_count(struct tally *tally, struct image *image,
			const struct record_opening *record)
{
	struct profile *chunk = &tally->chunk;
	size_t len = strnlen(record->name, sizeof(record->name));
	AUTO(histogram_deinit) struct histogram closed = { 0 };
	uint32_t process = record->flags & OPENING_SHARED ? EVERY_PROCESS
							  : tally_process(tally, &image->process);
	struct span extent = { MIN(record->since_ns, record->until_ns), record->until_ns };

	if (record->flags & OPENING_CLOSED)
		histogram_add(&closed, record->until_ns - record->start_ns);
	if (record->flags & OPENING_COUNTS)
		profile_add_window_sum(
			chunk,
			&(struct window_sum){ len ? intern_add(&chunk->strings, record->name, len)
						  : profile_add_string(chunk, WINDOW_OTHERS),
					      process, extent, record->until_ns - record->since_ns,
					      closed });
	if (record->lost)
		profile_add_window_sum(
			chunk, &(struct window_sum){
				       profile_add_string(chunk, WINDOW_LOST), process, extent,
				       .closed = { record->lost,
						   .buckets = { &(struct bucket){ 0, record->lost },
								.len = 1 } } });
}
