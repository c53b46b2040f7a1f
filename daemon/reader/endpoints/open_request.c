#include "daemon/reader/endpoints/open_request.h"

#include "common/base/clock.h"
#include "daemon/reader/endpoints/clues.h"

/* Past this many, a request's new stacks count as FRAME_UNKNOWN. */
#define STACKS_MAX 256

void open_request_destroy(struct open_request *open)
{
	vec_deinit(&open->parts);
	free(open->windows);
	free(open);
}

void open_request_add_part(struct open_request *open, struct request_part part)
{
	struct request_part *same = NULL;

	VEC_EACH(known, &open->parts)
		same = known->stack == part.stack ? known : same;
	if (!same && open->parts.len >= STACKS_MAX && part.stack != NO_STACK) {
		part.stack = NO_STACK;
		open_request_add_part(open, part);
	} else if (!same) {
		vec_push(&open->parts, part);
	} else {
		same->cpu_ns += part.cpu_ns;
		same->wait_ns += part.wait_ns;
		same->await_ns += part.await_ns;
	}
}

int64_t open_request_start_ns(const struct open_request *open)
{
	return open->request.has_start ? clues_start_ns(open->request.stamp, open->first.time_ns)
				       : open->first.time_ns;
}

/* A server's note is exact, unless the program has set its own clock apart from the machine's. */
static void take_start(struct open_request *open)
{
	struct request_edge *first = &open->first;
	int64_t start_ns = open_request_start_ns(open);

	if (!open->request.has_start || start_ns < first->absent_ns - NS_PER_S)
		return;
	first->time_ns = start_ns;
	first->absent_ns = first->absent_ns ? start_ns : 0;
}

/* Samples stand for a little time before the first, and awaits for whatever threads leave. */
static void fit_parts(struct open_request *open)
{
	double duration_ns = (double)(open->last.time_ns - open->first.time_ns), work_ns = 0,
	       weights = 0;

	VEC_EACH(part, &open->parts) {
		work_ns += (double)(part->cpu_ns + part->wait_ns);
		weights += (double)part->await_ns;
	}
	double scale = work_ns > duration_ns ? duration_ns / work_ns : 1;
	double await_scale = weights > 0 ? MAX(duration_ns - work_ns, 0) / weights : 0;

	VEC_EACH(part, &open->parts) {
		part->cpu_ns = (uint64_t)((double)part->cpu_ns * scale);
		part->wait_ns = (uint64_t)((double)part->wait_ns * scale);
		part->await_ns = (uint64_t)((double)part->await_ns * await_scale);
	}
}

static uint64_t time_of(const struct request_part *part)
{
	return part->cpu_ns + part->wait_ns + part->await_ns;
}

static int compare_parts(const void *a, const void *b)
{
	return (time_of(a) < time_of(b)) - (time_of(a) > time_of(b));
}

void open_request_write(struct open_request *open, struct tally *tally)
{
	take_start(open);
	struct labels labels = { open->windows, open->task, place_endpoint(&open->request) };
	struct slow_request request = { open->first.time_ns, .end_ns = open->last.time_ns };

	if (request_duration_ns(&request) < REQUEST_SHORTEST_NS || tally_is_full(tally))
		return;
	if (open->first.absent_ns)
		request.unseen_ns += open->first.time_ns - open->first.absent_ns;
	else
		request.flags |= REQUEST_BEGAN_UNSEEN;
	if (open->last.absent_ns)
		request.unseen_ns += open->last.absent_ns - open->last.time_ns;
	else
		request.flags |= REQUEST_CUT_SHORT;
	request.thread = tally_thread(tally, &open->thread, labels);
	profile_add_request(&tally->chunk, request);
	fit_parts(open);
	qsort(open->parts.items, open->parts.len, sizeof(*open->parts.items), compare_parts);
	for (size_t i = 0; i < open->parts.len && time_of(&open->parts.items[i]); i++) {
		struct request_part part = open->parts.items[i];

		if (i >= REQUEST_MAX_PARTS - 1 || part.stack == NO_STACK)
			part.stack = tally_marker(tally, NO_STACK, FRAME_UNKNOWN);
		part.stack = tally_stack(tally, part.stack);
		profile_add_request_part(&tally->chunk, part);
	}
}
