#include "daemon/reader/endpoints/requests.h"

#include "common/base/clock.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/clues.h"

/* Past these, new requests are not followed, and new stacks count as FRAME_UNKNOWN. */
#define OPEN_MAX 8192
#define UNSTAMPED_MAX 8192
#define STACKS_MAX 256
/* A request that is first seen this soon after the anchors changed may have been running unseen. */
#define MARKING_NS (50 * NS_PER_MS)
/* One look can miss a task that is just resuming, so a request stays open for this much longer. */
#define GRACE_NS (120 * NS_PER_MS)
#define LONGEST_GAP_NS (3600 * NS_PER_S)

/* A stretch of one request, in one stack. An await's time is only a weight; see fit_parts. */
struct sighting {
	uint64_t key;
	int64_t time_ns;
	struct request_part part;
};

struct open_request {
	struct place_request request;
	struct tally_thread thread;
	const char *task;
	char *windows;
	int64_t first_ns, last_ns;
	int64_t absent_before_ns; /* when it was known not to have begun; 0 if never */
	int64_t absent_after_ns;  /* the same, not to be running any more; 0 if not yet */
	int64_t looked_ns;	  /* the latest look that saw it */
	uint32_t await_stack;	  /* at that look, or NO_STACK */
	VEC(struct request_part) parts;
};

struct requests {
	struct map open; /* by identity_of */
	VEC(struct sighting) unstamped;
	int64_t look_ns;     /* of the latest look at tasks, or 0 */
	int64_t look_end_ns; /* on a busy machine, the reader may have been held up in between */
	int64_t gap_ns;	     /* since the look before that */
	int64_t round_ns;    /* in which looks see every task */
};

static uint64_t identity_of(const struct place_request *request)
{
	return request->key && request->stamp
		       ? (request->key * UINT64_C(0x9e3779b97f4a7c15) ^ request->stamp) * 2 + 1
		       : 0;
}

static void add_part(struct open_request *open, struct request_part part)
{
	struct request_part *same = NULL;

	VEC_EACH(known, &open->parts)
		same = known->stack == part.stack ? known : same;
	if (!same && open->parts.len >= STACKS_MAX && part.stack != NO_STACK) {
		part.stack = NO_STACK;
		add_part(open, part);
	} else if (!same) {
		vec_push(&open->parts, part);
	} else {
		same->cpu_ns += part.cpu_ns;
		same->wait_ns += part.wait_ns;
		same->await_ns += part.await_ns;
	}
}

/* NULL if the sighting has no stamp, or there is no room. */
static struct open_request *see(struct tally *tally, struct image *image,
				const struct image_thread *thread, struct place place,
				struct sighting sighting, int64_t absent_ns)
{
	struct requests *requests = image->requests;
	uint64_t identity = identity_of(&place.request);
	const char *windows = image_cover(tally, image, thread, &place);
	struct open_request *open = map_get(&requests->open, identity);

	sighting.part.stack = place.stack;
	if (!identity && requests->unstamped.len < UNSTAMPED_MAX)
		vec_push(&requests->unstamped, sighting);
	if (!identity || (!open && requests->open.len >= OPEN_MAX))
		return NULL;
	if (!open) {
		open = xcalloc(1, sizeof(*open));
		*open = (struct open_request){ place.request, thread->tally, place.task.kind,
					       .first_ns = sighting.time_ns };
		map_put(&requests->open, identity, open);
	}
	if (place.request.endpoint)
		open->request = place.request;
	if (windows && !open->windows)
		open->windows = xstrdup(windows);
	if (sighting.time_ns <= open->first_ns) {
		open->first_ns = sighting.time_ns;
		open->absent_before_ns =
			absent_ns > image->anchors->changed_ns + MARKING_NS ? absent_ns : 0;
	}
	if (sighting.time_ns > open->last_ns) {
		open->last_ns = sighting.time_ns;
		open->absent_after_ns = 0;
	}
	add_part(open, sighting.part);
	return open;
}

static struct requests *requests_of(struct image *image)
{
	if (!image->requests && image->anchors)
		image->requests = xcalloc(1, sizeof(*image->requests));
	return image->requests;
}

static void note_absent(struct open_request *open, int64_t time_ns)
{
	if (open && !open->absent_after_ns && time_ns > open->last_ns)
		open->absent_after_ns = time_ns;
}

static void note_thread(struct tally *tally, struct image *image, struct image_thread *thread,
			const struct place *place, struct amounts amounts, int64_t time_ns)
{
	struct requests *requests = image->requests;
	struct thread_sighting *last = &thread->sighting;
	uint64_t identity = identity_of(&place->request);
	// A task can be suspended, so only a look proves that it is not there.
	int64_t absent_ns =
		requests->look_ns ? requests->look_ns - requests->round_ns : last->time_ns;
	struct sighting sighting = { place->request.key,
				     time_ns,
				     { .cpu_ns = amounts.user_ns + amounts.system_ns,
				       .wait_ns = amounts.wait_ns } };

	if (place->request.key)
		see(tally, image, thread, *place, sighting, MIN(absent_ns, time_ns));
	// Samples from the kernel come later than polls that they preceded.
	if (time_ns < last->time_ns)
		return;
	if (identity != last->identity && !requests->look_ns)
		note_absent(map_get(&requests->open, last->identity), time_ns);
	*last = (struct thread_sighting){ place->request.key, identity, time_ns };
}

void requests_note_sample(struct tally *tally, struct image *image, struct image_thread *thread,
			  struct place *place, const struct record_sample *record)
{
	bool rests = record->memos & 1U << MEMO_RESTING;

	if (!requests_of(image) || place->stack == NO_STACK)
		return;
	// Where nothing else tells requests apart, one unbroken sleep is surely one request.
	if (rests && place->request.key && !place->request.stamp && !image->requests->look_ns)
		place->request.stamp = (uint64_t)record->time_ns;
	note_thread(tally, image, thread, place, record->amounts, record->time_ns);
}

void requests_prolong_thread(struct tally *tally, struct image *image, struct image_thread *thread,
			     uint64_t wait_ns)
{
	struct place *place = &thread->memos[MEMO_RESTING];

	if (image->requests && place->stack != NO_STACK)
		note_thread(tally, image, thread, place, (struct amounts){ .wait_ns = wait_ns },
			    thread->rested_ns);
}

/* Those that a whole round of looks has not seen had ended by then. */
static void end_look(struct requests *requests)
{
	int64_t unsure_ns = requests->round_ns - requests->gap_ns;

	MAP_EACH(slot, &requests->open)
		if (requests->look_ns - ((struct open_request *)slot->value)->last_ns >
		    2 * unsure_ns)
			note_absent(slot->value, requests->look_end_ns);
}

void requests_begin_look(struct image *image, struct span taken, size_t stride)
{
	struct requests *requests = requests_of(image);

	if (!requests)
		return;
	end_look(requests);
	requests->gap_ns = CLAMP(taken.start_ns - requests->look_ns, 1, LONGEST_GAP_NS);
	requests->round_ns = requests->gap_ns * (int64_t)stride;
	requests->look_ns = taken.start_ns;
	requests->look_end_ns = taken.end_ns;
}

static bool is_on_a_thread(const struct image *image, uint64_t key, uint64_t identity)
{
	MAP_EACH(slot, &image->threads) {
		const struct thread_sighting *last =
			&((struct image_thread *)slot->value)->sighting;

		if (last->key == key &&
		    (!last->identity || !identity || last->identity == identity))
			return true;
	}
	return false;
}

void requests_note_task(struct tally *tally, struct image *image, struct image_thread *thread,
			const struct place *place, bool awaits)
{
	struct requests *requests = image->requests;
	struct sighting sighting = { place->request.key, .time_ns = requests->look_ns };

	// While a thread of a pool works for the task, that thread's lines say more.
	awaits = awaits && !is_on_a_thread(image, sighting.key, identity_of(&place->request));
	if (awaits)
		sighting.part.await_ns = (uint64_t)requests->round_ns;
	struct open_request *open =
		see(tally, image, thread, *place, sighting, requests->look_ns - requests->round_ns);

	if (!open)
		return;
	if (open->first_ns == requests->look_ns)
		open->first_ns = requests->look_end_ns;
	if (awaits || open->looked_ns != requests->look_ns)
		open->await_stack = awaits ? place->stack : NO_STACK;
	open->looked_ns = requests->look_ns;
}

void requests_prolong_look(struct image *image, int64_t time_ns)
{
	struct requests *requests = image->requests;

	if (!requests || !requests->look_ns || time_ns <= requests->look_ns)
		return;
	uint64_t passed_ns = (uint64_t)(time_ns - requests->look_ns);

	end_look(requests);
	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;

		if (open->looked_ns != requests->look_ns)
			continue;
		open->last_ns = open->looked_ns = time_ns;
		if (open->await_stack != NO_STACK)
			add_part(open,
				 (struct request_part){ open->await_stack, .await_ns = passed_ns });
	}
	VEC_EACH(sighting, &requests->unstamped) {
		if (sighting->time_ns != requests->look_ns)
			continue;
		sighting->time_ns = time_ns;
		sighting->part.await_ns += sighting->part.await_ns ? passed_ns : 0;
	}
	requests->look_ns = requests->look_end_ns = time_ns;
}

/* Gives each to the request that brackets it, and keeps it if one that is running still may. */
static void place_unstamped(struct requests *requests)
{
	VEC(struct open_request *) lasting = { 0 };
	size_t kept = 0;

	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;

		if (open->last_ns > open->first_ns || !open->absent_after_ns)
			vec_push(&lasting, open);
	}
	VEC_EACH(sighting, &requests->unstamped) {
		bool is_placed = false, may_be = false;

		for (size_t i = 0; i < lasting.len && !is_placed; i++) {
			struct open_request *open = lasting.items[i];

			if (open->request.key != sighting->key ||
			    sighting->time_ns < open->first_ns)
				continue;
			is_placed = sighting->time_ns <= open->last_ns;
			may_be |= !open->absent_after_ns;
			if (is_placed)
				add_part(open, sighting->part);
		}
		if (may_be && !is_placed)
			requests->unstamped.items[kept++] = *sighting;
	}
	requests->unstamped.len = kept;
	vec_deinit(&lasting);
}

/* Samples stand for a little time before the first, and awaits for whatever threads leave. */
static void fit_parts(struct open_request *open)
{
	double duration_ns = (double)(open->last_ns - open->first_ns), work_ns = 0, weights = 0;

	VEC_EACH(part, &open->parts) {
		work_ns += (double)(part->cpu_ns + part->wait_ns);
		weights += (double)part->await_ns;
	}
	double scale = work_ns > duration_ns ? duration_ns / work_ns : 1;
	double await_scale = weights ? MAX(duration_ns - work_ns, 0) / weights : 0;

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

/* A server's own note of the start is exact, unless a program has set its clock apart. */
static void take_start(struct open_request *open)
{
	int64_t start_ns = clues_start_ns(open->request.stamp, open->first_ns);

	if (!open->request.has_start ||
	    (open->absent_before_ns && start_ns < open->absent_before_ns - NS_PER_S))
		return;
	open->first_ns = start_ns;
	open->absent_before_ns = open->absent_before_ns ? start_ns : 0;
}

static void write_request(struct tally *tally, struct open_request *open, bool is_running)
{
	struct labels labels = { open->windows, open->task, place_endpoint(&open->request) };
	struct slow_request request = { open->first_ns, open->last_ns,
					.flags = (is_running ? REQUEST_CUT_SHORT : 0U) |
						 (open->absent_before_ns ? 0U
									 : REQUEST_BEGAN_UNSEEN) };

	if (request_duration_ns(&request) < REQUEST_SHORTEST_NS || tally_is_full(tally))
		return;
	if (open->absent_before_ns)
		request.unseen_ns += open->first_ns - open->absent_before_ns;
	if (open->absent_after_ns)
		request.unseen_ns += open->absent_after_ns - open->last_ns;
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

static void write_ended(struct tally *tally, struct image *image, bool is_last)
{
	struct requests *requests = image->requests;
	struct map running = { 0 };

	end_look(requests);
	place_unstamped(requests);
	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;
		bool may_await =
			requests->look_ns &&
			(!open->absent_after_ns || requests->look_ns - open->last_ns < GRACE_NS);
		bool may_run = may_await || is_on_a_thread(image, open->request.key, slot->key);

		if (may_run && !is_last) {
			map_put(&running, slot->key, open);
			continue;
		}
		take_start(open);
		write_request(tally, open, may_run && !open->absent_after_ns);
		vec_deinit(&open->parts);
		free(open->windows);
		free(open);
	}
	map_deinit(&requests->open);
	requests->open = running;
}

void requests_end_chunk(struct tally *tally, struct image *image)
{
	if (image->requests)
		write_ended(tally, image, false);
}

void requests_end(struct tally *tally, struct image *image)
{
	if (!image->requests)
		return;
	write_ended(tally, image, true);
	vec_deinit(&image->requests->unstamped);
	free(image->requests);
	image->requests = NULL;
}

void requests_list_stacks(struct image *image, stack_refs *out)
{
	if (!image->requests)
		return;
	MAP_EACH(slot, &image->requests->open) {
		struct open_request *open = slot->value;

		if (open->looked_ns)
			vec_push(out, &open->await_stack);
		VEC_EACH(part, &open->parts)
			vec_push(out, &part->stack);
	}
	VEC_EACH(sighting, &image->requests->unstamped)
		vec_push(out, &sighting->part.stack);
}
