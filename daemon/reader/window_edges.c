#include "daemon/reader/window_edges.h"

#include "common/base/clock.h"
#include "daemon/reader/steps.h"

#include <poll.h>
#include <string.h>

/* A batch with fewer edges than this does not wait for more. */
#define BUSY_EDGES 4
#define PATIENCE_MS ((int)(WINDOW_READ_EVERY_NS / NS_PER_MS) + 2)

static void look_ahead(struct window_edges *edges, struct ring ring)
{
	uint64_t end = ring_end(&ring);

	ring.position = MAX(ring.position, edges->position);
	for (const struct record *record; (record = ring_peek(&ring, end));
	     ring.position += record->bytes)
		if (record->type == RECORD_WINDOW && record->bytes >= sizeof(struct record_window))
			vec_push(&edges->ahead, (const void *)record);
	edges->position = ring.position;
}

void window_edges_gather(struct window_edges *edges, const struct ring *ring)
{
	edges->ahead.len -= edges->reached;
	if (edges->reached)
		memmove(edges->ahead.items, edges->ahead.items + edges->reached,
			edges->ahead.len * sizeof(void *));
	edges->reached = 0;
	look_ahead(edges, *ring);
	if (edges->ahead.len < BUSY_EDGES)
		return;
	poll(NULL, 0, PATIENCE_MS);
	look_ahead(edges, *ring);
}

static void take_effect(struct tally *tally, struct image *image,
			const struct control_window *window)
{
	windows_apply(&image->windows, window, WINDOW_BY_TIME);
	steps_review(tally, image, window->time_ns);
}

/* Of that thread or, for 0, of any task. Others must wait, as a sleep may not be charged yet. */
static void advance(struct window_edges *edges, struct tally *tally, struct image *image,
		    pid_t inner_tid, int64_t time_ns)
{
	for (size_t i = edges->reached; i < edges->ahead.len; i++) {
		const struct record_window *edge = edges->ahead.items[i];

		if (!edge || edge->header.image != image->id ||
		    (inner_tid ? edge->window.inner_tid != inner_tid : !edge->window.frame_end))
			continue;
		if (edge->window.time_ns > time_ns)
			return;
		take_effect(tally, image, &edge->window);
		edges->ahead.items[i] = NULL;
	}
}

void window_edges_precede(struct window_edges *edges, struct tally *tally, struct image *image,
			  const struct record_sample *sample)
{
	advance(edges, tally, image, image_thread(image, sample->header.tid)->inner_tid,
		sample->time_ns);
}

void window_edges_precede_look(struct window_edges *edges, struct tally *tally, struct image *image,
			       int64_t time_ns)
{
	if (image->tasks)
		advance(edges, tally, image, 0, time_ns);
}

void window_edges_reach(struct window_edges *edges, struct tally *tally, struct image *image,
			const struct record_window *record)
{
	bool is_new = edges->ahead.items[edges->reached++];

	if (image && is_new)
		take_effect(tally, image, &record->window);
	if (image)
		windows_apply(&image->windows, &record->window, WINDOW_BY_ORDER);
}

/* `like` gives the process and the time. */
static void count_trouble(struct profile *chunk, const struct window_sum *like, const char *name,
			  uint64_t count)
{
	struct bucket bucket = { .count = count };
	struct window_sum sum = { .process = like->process,
				  like->extent,
				  .closed = { count, .buckets = { &bucket, .len = 1 } } };

	if (!count)
		return;
	sum.name = profile_add_string(chunk, name);
	profile_add_window_sum(chunk, &sum);
}

void window_edges_count(struct tally *tally, struct image *image,
			const struct record_opening *record)
{
	struct profile *chunk = &tally->chunk;
	size_t len = strnlen(record->name, sizeof(record->name));
	struct window_sum sum = {
		len ? intern_add(&chunk->strings, record->name, len)
		    : profile_add_string(chunk, WINDOW_OTHERS),
		record->flags & OPENING_SHARED ? EVERY_PROCESS
					       : tally_process(tally, &image->process),
		{ MIN(record->since_ns, record->until_ns), record->until_ns },
		.open_ns = record->until_ns - record->since_ns,
	};

	if (record->flags & OPENING_CLOSED)
		histogram_add(&sum.closed, record->until_ns - record->start_ns);
	if (record->flags & OPENING_COUNTS)
		profile_add_window_sum(chunk, &sum);
	histogram_deinit(&sum.closed);
	count_trouble(chunk, &sum, WINDOW_LOST, record->lost);
	count_trouble(chunk, &sum, WINDOW_LATE, (record->flags & OPENING_LATE) != 0);
}
