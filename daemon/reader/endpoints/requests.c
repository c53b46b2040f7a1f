#include "daemon/reader/endpoints/requests.h"

#include "common/base/clock.h"
#include "daemon/reader/endpoints/anchors.h"
#include "daemon/reader/endpoints/bounds.h"

/* Past these, new requests and sightings are not followed. */
#define OPEN_MAX 8192
#define UNSTAMPED_MAX 8192
/* When this many answered requests are remembered, all are forgotten. */
#define ANSWERED_MAX 8192
/* A request that is first seen this soon after the anchors changed may have been running unseen. */
#define MARKING_NS (50 * NS_PER_MS)
/* One look can miss a task that is just resuming, so a request stays open for this much longer. */
#define GRACE_NS (120 * NS_PER_MS)
#define HISTORY_NS (3 * NS_PER_S)
#define LONGEST_GAP_NS (3600 * NS_PER_S)

/* A stretch of one request, in one stack. */
struct sighting {
	uint64_t key;
	int64_t time_ns;
	struct request_part part;
};

/* The looks at tasks. A *round* is as many as it takes to see every task. All zeroes is none. */
struct look_times {
	struct span latest; /* on a busy machine, the reader may be held up in between */
	int64_t weight_ns;  /* what an await that the latest has seen stands for */
	int64_t whole_ns;   /* the latest before which the process had run */
	int64_t round_ns;   /* when the present round began; 0 if that was missed */
	int64_t covered_ns; /* every task that is older than this has been seen */
	bool ends_round;
};

struct requests {
	struct map open;     /* by identity_of */
	struct map answered; /* the same: those that go on after their client has its answer */
	VEC(struct sighting) unstamped;
	thread_history history;
	struct look_times looks;
	bool clock_has_stepped;
};

static uint64_t identity_of(const struct place_request *request)
{
	return request->key && request->stamp
		       ? (request->key * UINT64_C(0x9e3779b97f4a7c15) ^ request->stamp) * 2 + 1
		       : 0;
}

static struct requests *requests_of(struct image *image)
{
	if (!image->requests && image->anchors)
		image->requests = xcalloc(1, sizeof(*image->requests));
	return image->requests;
}

static void extend(struct open_request *open, struct request_edge edge)
{
	if (edge.time_ns > open->last.time_ns)
		open->last = edge;
}

/* A thread of a pool cannot see that it works for a background task, so this is remembered. */
static bool is_answered(struct requests *requests, const struct place_request *request)
{
	uint64_t identity = identity_of(request);

	if (request->is_answered && identity) {
		if (requests->answered.len >= ANSWERED_MAX)
			map_deinit(&requests->answered);
		map_put(&requests->answered, identity, requests);
	}
	return request->is_answered || map_get(&requests->answered, identity);
}

/* NULL if the sighting has no stamp, is no part of the wait for an answer, or finds no room. `tid`
 * is as in struct request_edge. */
static struct open_request *see(struct tally *tally, struct image *image,
				const struct image_thread *thread, struct place place,
				struct sighting sighting, int32_t tid)
{
	struct requests *requests = image->requests;
	uint64_t identity = identity_of(&place.request);
	const char *windows = image_cover(tally, image, thread, &place);
	struct open_request *open = map_get(&requests->open, identity);
	struct request_edge edge = { sighting.time_ns, .tid = tid };

	if (is_answered(requests, &place.request))
		return NULL;
	sighting.part.stack = place.stack;
	if (!identity && requests->unstamped.len < UNSTAMPED_MAX)
		vec_push(&requests->unstamped, sighting);
	if (!identity || (!open && requests->open.len >= OPEN_MAX))
		return NULL;
	if (!open) {
		open = xcalloc(1, sizeof(*open));
		*open = (struct open_request){
			identity,
			place.request,
			thread->tally,
			place.task.kind,
			.first = { edge.time_ns, tid, requests->looks.covered_ns },
			.marked_ns = image->anchors->changed_ns + MARKING_NS,
			.await_stack = NO_STACK,
			.may_be_a_task = requests->looks.latest.start_ns != 0,
		};
		map_put(&requests->open, identity, open);
	}
	if (place.request.endpoint)
		open->request = place.request;
	if (windows && !open->windows)
		open->windows = xstrdup(windows);
	if (edge.time_ns < open->first.time_ns)
		open->first = (struct request_edge){ edge.time_ns, tid,
						     MIN(open->first.absent_ns, edge.time_ns) };
	extend(open, edge);
	open->has_used_pool |= place.request.is_in_pool;
	if (!place.request.is_in_pool || !open->missed_ns || edge.time_ns < open->missed_ns)
		open_request_add_part(open, sighting.part);
	return open;
}

static void note_thread(struct tally *tally, struct image *image, struct image_thread *thread,
			const struct place *place, struct amounts amounts, int64_t time_ns)
{
	const struct place_request *request = &place->request;
	struct thread_sighting seen = { request->key, identity_of(request), time_ns,
					thread->tally.tid, request->is_one_sleep };
	struct request_part part = { .cpu_ns = amounts.user_ns + amounts.system_ns,
				     .wait_ns = amounts.wait_ns };

	if (request->key)
		see(tally, image, thread, *place, (struct sighting){ request->key, time_ns, part },
		    seen.tid);
	vec_push(&image->requests->history, seen);
	// One that is older than any delay explains comes from a clock that has been set back.
	if (time_ns >= thread->sighting.time_ns || time_ns < thread->sighting.time_ns - HISTORY_NS)
		thread->sighting = seen;
}

void requests_note_sample(struct tally *tally, struct image *image, struct image_thread *thread,
			  struct place *place, const struct record_sample *record)
{
	struct place_request *request = &place->request;

	if (!requests_of(image) || place->stack == NO_STACK)
		return;
	request->is_one_sleep = record->memos & 1U << MEMO_RESTING && request->key &&
				!request->stamp && !image->requests->looks.latest.start_ns;
	if (request->is_one_sleep)
		request->stamp = (uint64_t)record->time_ns;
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

void requests_end_thread(struct image *image, const struct image_thread *thread, int64_t time_ns)
{
	if (image->requests)
		vec_push(&image->requests->history,
			 (struct thread_sighting){ .time_ns = time_ns, .tid = thread->tally.tid });
}

/* The process has not run, so whatever has been seen since the last whole look is still there. */
static void hold_still(struct requests *requests, int64_t time_ns, bool charges)
{
	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;
		uint64_t passed_ns = (uint64_t)MAX(time_ns - open->looked_ns, 0);

		if (!open->looked_ns || open->looked_ns < requests->looks.whole_ns)
			continue;
		if (charges && open->await_stack != NO_STACK)
			open_request_add_part(open, (struct request_part){ open->await_stack,
									   .await_ns = passed_ns });
		open->looked_ns = time_ns;
		extend(open, (struct request_edge){ .time_ns = time_ns });
	}
}

void requests_begin_look(struct image *image, struct request_look look)
{
	if (!requests_of(image))
		return;
	struct look_times *looks = &image->requests->looks;
	int64_t start_ns = look.taken.start_ns;
	// The first look stands for no time, or its awaits would outweigh all later ones.
	int64_t gap_ns = start_ns - (looks->latest.start_ns ?: start_ns);

	if (look.is_whole)
		looks->whole_ns = start_ns;
	else
		hold_still(image->requests, start_ns, false);
	if (look.phase == 0)
		looks->round_ns = start_ns;
	looks->latest = look.taken;
	looks->weight_ns = CLAMP(gap_ns, 1, LONGEST_GAP_NS) * (int64_t)look.stride;
	looks->ends_round = look.phase + 1 == look.stride;
}

/* Every task has been looked at since `round_ns`, so those that were not seen have ended. */
static void end_round(struct requests *requests, int64_t round_ns)
{
	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;

		if (MAX(open->looked_ns, open->first.time_ns) < round_ns && !open->missed_ns)
			open->missed_ns = requests->looks.latest.end_ns;
		if (open->last.time_ns < round_ns && !open->last.absent_ns)
			open->last.absent_ns = requests->looks.latest.end_ns;
	}
	requests->looks.covered_ns = round_ns;
}

void requests_end_look(struct image *image)
{
	if (image->requests && image->requests->looks.ends_round)
		end_round(image->requests, image->requests->looks.round_ns);
}

void requests_lose_looks(struct image *image)
{
	if (image->requests)
		image->requests->looks = (struct look_times){ 0 };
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
	const struct look_times *looks = &image->requests->looks;
	struct sighting sighting = { place->request.key, .time_ns = looks->latest.start_ns };

	// While a thread of a pool works for the task, that thread's lines say more.
	awaits = awaits && !is_on_a_thread(image, sighting.key, identity_of(&place->request));
	if (awaits)
		sighting.part.await_ns = (uint64_t)looks->weight_ns;
	struct open_request *open = see(tally, image, thread, *place, sighting, 0);

	if (!open)
		return;
	if (open->first.time_ns == sighting.time_ns)
		open->first.time_ns = looks->latest.end_ns;
	if (awaits || open->looked_ns < looks->whole_ns)
		open->await_stack = awaits ? place->stack : NO_STACK;
	open->looked_ns = sighting.time_ns;
	open->missed_ns = 0;
}

void requests_prolong_look(struct image *image, int64_t time_ns)
{
	struct requests *requests = image->requests;

	if (!requests || !requests->looks.whole_ns || time_ns <= requests->looks.latest.start_ns)
		return;
	struct look_times *looks = &requests->looks;
	uint64_t passed_ns = (uint64_t)(time_ns - looks->latest.start_ns);

	hold_still(requests, time_ns, true);
	end_round(requests, time_ns);
	VEC_EACH(sighting, &requests->unstamped) {
		if (sighting->time_ns != looks->latest.start_ns)
			continue;
		sighting->time_ns = time_ns;
		sighting->part.await_ns += sighting->part.await_ns ? passed_ns : 0;
	}
	looks->latest = (struct span){ time_ns, time_ns };
	looks->round_ns = time_ns;
}

static bool may_be_running(const struct image *image, const struct open_request *open)
{
	int64_t look_ns = image->requests->looks.latest.start_ns;

	return bounds_is_on_thread(image, open) ||
	       (look_ns && (!open->last.absent_ns || look_ns - open->last.time_ns < GRACE_NS));
}

/* Gives each to the request that brackets it, and keeps it if one that is running still may. */
static void place_unstamped(const struct image *image)
{
	struct requests *requests = image->requests;
	VEC(struct open_request *) lasting = { 0 };
	size_t kept = 0;

	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;

		if (open->last.time_ns > open->first.time_ns || may_be_running(image, open))
			vec_push(&lasting, open);
	}
	VEC_EACH(sighting, &requests->unstamped) {
		bool is_placed = false, may_be = false;

		for (size_t i = 0; i < lasting.len && !is_placed; i++) {
			struct open_request *open = lasting.items[i];

			if (open->request.key != sighting->key ||
			    sighting->time_ns < open->first.time_ns)
				continue;
			is_placed = sighting->time_ns <= open->last.time_ns;
			may_be |= may_be_running(image, open);
			if (is_placed)
				open_request_add_part(open, sighting->part);
		}
		if (may_be && !is_placed)
			requests->unstamped.items[kept++] = *sighting;
	}
	requests->unstamped.len = kept;
	vec_deinit(&lasting);
}

void requests_note_clock_step(struct image *image)
{
	if (image->requests)
		image->requests->clock_has_stepped = true;
}

/* They stay open, so that the rest of each does not pass for a new request. */
static void void_all(struct requests *requests)
{
	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;

		open->is_void = true;
		open->last.time_ns = 0;
	}
	requests->history.len = requests->unstamped.len = 0;
	requests->clock_has_stepped = false;
}

static void write_if_slow(struct tally *tally, struct image *image, struct open_request *open,
			  int64_t closed_ns)
{
	// Most are quick, and are spared the searches through the history.
	if (open->is_void || open->last.time_ns - open_request_start_ns(open) < REQUEST_SHORTEST_NS)
		return;
	bounds_settle_start(&image->requests->history, open);
	// Until a round of looks has missed it, it may be a suspended task, wherever its thread is.
	if (open->last.absent_ns || !image->requests->looks.whole_ns)
		bounds_settle_end(&image->requests->history, image, open, closed_ns);
	open_request_write(open, tally);
}

/* `closed_ns` is INT64_MAX unless sampling has ended, and all must be written. */
static void write_ended(struct tally *tally, struct image *image, int64_t closed_ns)
{
	struct requests *requests = image->requests;
	struct map running = { 0 };

	if (requests->clock_has_stepped)
		void_all(requests);
	place_unstamped(image);
	MAP_EACH(slot, &requests->open) {
		struct open_request *open = slot->value;

		if (closed_ns == INT64_MAX && may_be_running(image, open)) {
			bounds_settle_start(&requests->history, open);
			map_put(&running, slot->key, open);
			continue;
		}
		write_if_slow(tally, image, open, closed_ns);
		open_request_destroy(open);
	}
	map_deinit(&requests->open);
	requests->open = running;
}

void requests_end_chunk(struct tally *tally, struct image *image, int64_t time_ns)
{
	struct requests *requests = image->requests;
	size_t kept = 0;

	if (!requests)
		return;
	write_ended(tally, image, INT64_MAX);
	VEC_EACH(seen, &requests->history)
		if (llabs(time_ns - seen->time_ns) < HISTORY_NS)
			requests->history.items[kept++] = *seen;
	requests->history.len = kept;
}

void requests_end(struct tally *tally, struct image *image, int64_t time_ns)
{
	if (!image->requests)
		return;
	write_ended(tally, image, time_ns);
	map_deinit(&image->requests->answered);
	vec_deinit(&image->requests->unstamped);
	vec_deinit(&image->requests->history);
	free(image->requests);
	image->requests = NULL;
}

void requests_list_stacks(struct image *image, stack_refs *out)
{
	if (!image->requests)
		return;
	MAP_EACH(slot, &image->requests->open) {
		struct open_request *open = slot->value;

		vec_push(out, &open->await_stack);
		VEC_EACH(part, &open->parts)
			vec_push(out, &part->stack);
	}
	VEC_EACH(sighting, &image->requests->unstamped)
		vec_push(out, &sighting->part.stack);
}
