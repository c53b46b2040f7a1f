#include "daemon/reader/endpoints/bounds.h"

#include "common/base/clock.h"

/* Threads that end this soon before their process or the recording have ended with it. */
#define ENDING_NS (100 * NS_PER_MS)

/* Whether the sighting proves that its thread was not running this request. */
static bool is_elsewhere(const struct thread_sighting *seen, const struct open_request *open)
{
	bool is_stamped = seen->identity && !seen->is_one_sleep;

	return seen->key != open->request.key ||
	       ((is_stamped || open->request.is_one_sleep) && seen->identity != open->identity);
}

/* When the edge's thread was last elsewhere before it (`side` -1), or first after it (1); or 0. */
static int64_t find_elsewhere(const thread_history *history, const struct open_request *open,
			      const struct request_edge *edge, int side)
{
	int64_t nearest_ns = INT64_MAX;

	VEC_EACH(seen, history) {
		int64_t distance_ns = side * (seen->time_ns - edge->time_ns);

		if (seen->tid == edge->tid && distance_ns >= 0 && distance_ns < nearest_ns &&
		    is_elsewhere(seen, open))
			nearest_ns = distance_ns;
	}
	return nearest_ns == INT64_MAX ? 0 : edge->time_ns + side * nearest_ns;
}

/* Looks miss what a thread runs outside any task, and a thread shows no suspended task. */
void bounds_settle_start(const thread_history *history, struct open_request *open)
{
	struct request_edge *first = &open->first;

	if (open->start_is_settled)
		return;
	open->start_is_settled = true;
	int64_t elsewhere_ns = first->tid ? find_elsewhere(history, open, first, -1) : 0;

	first->absent_ns = open->may_be_a_task
				   ? MIN(first->absent_ns, elsewhere_ns ?: first->time_ns)
				   : elsewhere_ns;
	// A sleep may be any part of its request.
	if (first->absent_ns <= open->marked_ns || open->request.is_one_sleep)
		first->absent_ns = 0;
}

bool bounds_is_on_thread(const struct image *image, const struct open_request *open)
{
	const struct image_thread *thread = map_get(&image->threads, (uint64_t)open->last.tid);

	return thread && !is_elsewhere(&thread->sighting, open);
}

void bounds_settle_end(const thread_history *history, const struct image *image,
		       struct open_request *open, int64_t closed_ns)
{
	struct request_edge *last = &open->last;

	// A task that the handler has started can keep the request's objects after it has ended.
	if (open->has_used_pool && open->missed_ns && open->missed_ns < last->time_ns)
		*last = (struct request_edge){ MAX(open->looked_ns, open->first.time_ns),
					       .absent_ns = open->missed_ns };
	if (!last->tid)
		return;
	int64_t left_ns = find_elsewhere(history, open, last, 1);
	bool ended_with_all =
		!map_get(&image->threads, (uint64_t)last->tid) && left_ns > closed_ns - ENDING_NS;

	last->absent_ns = ended_with_all || bounds_is_on_thread(image, open)
				  ? 0
				  : MAX(last->absent_ns, left_ns);
}
