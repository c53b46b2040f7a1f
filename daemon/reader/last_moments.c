#include "daemon/reader/last_moments.h"

#include "common/base/text.h"

#include <signal.h>

/* A thread that is sampled this soon after a signal has been stopped by that one. */
#define DELIVERY_NS (250 * NS_PER_MS)
#define MOST_ENDED_THREADS 1024

static bool is_from_signal(const struct last_moments *last, const struct sightings *sightings,
			   int64_t time_ns)
{
	return last && last->signal.number && !sightings->at_signal.stopped_by &&
	       time_ns - last->signal_ns < DELIVERY_NS;
}

void last_moments_note_sample(const struct image *image, struct image_thread *thread,
			      const struct record_sample *record, const struct place *place)
{
	struct sightings *sightings = &thread->sightings;
	struct last_seen *latest = &sightings->latest;
	uint32_t stopped_by = record->flags & (SAMPLE_SIGNALLED | SAMPLE_DYING);
	bool is_asleep = record->memos & 1U << MEMO_RESTING, was_resting = sightings->is_resting;

	sightings->is_resting = false;
	// An interpreter that shuts down has no frames, and its last ones say more.
	if (place->stack == NO_STACK ||
	    (place->gpu == GPU_NO_PYTHON && latest->has_python && !(stopped_by & SAMPLE_SIGNALLED)))
		return;
	// A sleeper is woken to take its signal, in the call where it has slept.
	if (!stopped_by || !was_resting || place->stack != latest->place.stack)
		*latest = (struct last_seen){ *place, .asleep_ns = is_asleep ? record->time_ns : 0,
					      .has_python = place->gpu != GPU_NO_PYTHON };
	else if (place_endpoint(&place->request))
		latest->place = *place;
	latest->time_ns = record->time_ns;
	latest->stopped_by = stopped_by;
	sightings->is_resting = is_asleep;
	if (stopped_by && is_from_signal(image->last_moments, sightings, record->time_ns))
		sightings->at_signal = *latest;
}

void last_moments_note_rest(struct image_thread *thread, uint64_t rest_ns)
{
	if (thread->sightings.is_resting)
		thread->sightings.latest.time_ns += (int64_t)rest_ns;
}

void last_moments_start(struct image *image, int64_t time_ns)
{
	image->last_moments = xcalloc(1, sizeof(*image->last_moments));
	growth_init(&image->last_moments->growth, time_ns);
}

static bool is_in_gunicorn_worker(const struct profile *catalogue, const struct last_seen *seen)
{
	for (uint32_t id = seen->time_ns ? seen->place.stack : NO_STACK; id != NO_STACK;
	     id = profile_stack(catalogue, id)->caller) {
		uint32_t function =
			profile_frame(catalogue, profile_stack(catalogue, id)->frame)->function;
		const char *file =
			profile_string(catalogue, profile_function(catalogue, function)->file);

		if (strstr(file, "/gunicorn/workers/"))
			return true;
	}
	return false;
}

/* The stack of gevent's hub shows nothing of gunicorn, but a worker keeps its master's command. */
static bool is_run_by_gunicorn(const char *command)
{
	AUTO(mem_release) char *words = xstrdup(command);

	for (char *rest = words, *word; (word = strsep(&rest, " "));)
		if (text_equal(text_basename(word), "gunicorn") || text_equal(word, "gunicorn:"))
			return true;
	return false;
}

/* gunicorn's master sends SIGABRT to a worker that is silent for too long, and for nothing else. */
static bool is_timeout(const struct tally *tally, const struct image *image,
		       const struct fatal_signal *signal)
{
	if (signal->number != SIGABRT || !signal->sender_pid ||
	    signal->sender_pid != image->process.facts.parent_pid)
		return false;
	MAP_EACH(slot, &image->threads)
		if (is_in_gunicorn_worker(&tally->catalogue,
					  &((struct image_thread *)slot->value)->sightings.latest))
			return true;
	return is_run_by_gunicorn(image->process.command);
}

/* Whether the signal is only a consequence of the one before. */
static bool follows(const struct image *image, const struct record_signal *record)
{
	const struct last_moments *last = image->last_moments;
	const struct fatal_signal *signal = &record->signal;
	bool is_own = signal->sender_pid == image->process.facts.pid;

	if (last->is_timeout)
		return is_own || signal->sender_pid == last->signal.sender_pid;
	// faulthandler raises a fault again, and so does Python an uncaught KeyboardInterrupt.
	return is_own && signal->number == last->signal.number &&
	       record->time_ns - last->signal_ns < SIGNAL_BEARS_NS;
}

void last_moments_note_signal(const struct tally *tally, struct image *image,
			      const struct record_signal *record)
{
	struct last_moments *last = image->last_moments;

	if (!last)
		return;
	last->latest = record->signal;
	if (follows(image, record))
		return;
	last->signal = record->signal;
	last->signal_ns = record->time_ns;
	last->is_timeout = is_timeout(tally, image, &record->signal);
	last->ended.len = 0;
	MAP_EACH(slot, &image->threads) {
		struct sightings *sightings = &((struct image_thread *)slot->value)->sightings;

		sightings->at_signal = sightings->latest;
		sightings->at_signal.stopped_by = 0;
		sightings->saw_signal = true;
	}
}

void last_moments_keep_thread(struct last_moments *last, const struct image_thread *thread,
			      int64_t end_ns)
{
	// The tracer can find a thread again while that is on its way out.
	VEC_EACH(ended, &last->ended)
		if (ended->tally.tid == thread->tally.tid)
			return;
	vec_push(&last->ended, (struct last_thread){ thread->tally, thread->inner_tid,
						     thread->sightings, end_ns });
}

void last_moments_note_thread_end(struct image *image, const struct image_thread *thread,
				  int64_t time_ns)
{
	struct last_moments *last = image->last_moments;

	if (!last)
		return;
	for (size_t i = last->ended.len; i-- > 0;)
		if (!last->ended.items[i].sightings.saw_signal &&
		    time_ns - last->ended.items[i].end_ns > LAST_THREADS_NS)
			vec_swap_remove(&last->ended, i);
	last->unkept_threads = last->ended.len < MOST_ENDED_THREADS ? 0 : last->unkept_threads + 1;
	if (!last->unkept_threads)
		last_moments_keep_thread(last, thread, time_ns);
}

void last_moments_note_end(struct image *image, const struct record_end *record)
{
	if (image->last_moments)
		image->last_moments->end = *record;
}

void last_moments_end_chunk(const struct tally *tally, const struct map *images, int64_t time_ns)
{
	AUTO(mem_release)
	struct growth **by_process = xcalloc(intern_count(&tally->chunk.processes), sizeof(void *));

	MAP_EACH(slot, images) {
		const struct image *image = slot->value;

		if (image->last_moments && image->process.chunk == tally->chunk_number)
			by_process[image->process.id] = &image->last_moments->growth;
	}
	VEC_EACH(row, &tally->chunk.rows) {
		struct growth *growth =
			by_process[profile_thread(&tally->chunk, row->thread)->process];

		if (growth)
			growth_add_row(growth, &tally->chunk, row);
	}
	MAP_EACH(slot, images)
		if (((struct image *)slot->value)->last_moments)
			growth_age(&((struct image *)slot->value)->last_moments->growth, time_ns);
}

void last_moments_destroy(struct last_moments *last)
{
	if (!last)
		return;
	growth_deinit(&last->growth);
	vec_deinit(&last->ended);
	free(last);
}

static void list_stacks(struct sightings *sightings, stack_refs *out)
{
	if (sightings->latest.time_ns)
		vec_push(out, &sightings->latest.place.stack);
	if (sightings->at_signal.time_ns)
		vec_push(out, &sightings->at_signal.place.stack);
}

void last_moments_list_stacks(struct image *image, stack_refs *out)
{
	MAP_EACH(slot, &image->threads)
		list_stacks(&((struct image_thread *)slot->value)->sightings, out);
	if (image->last_moments)
		VEC_EACH(thread, &image->last_moments->ended)
			list_stacks(&thread->sightings, out);
}
