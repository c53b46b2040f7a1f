#include "daemon/reader/deaths.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/reader/growth.h"

#include <signal.h>
#include <sys/wait.h>

#define DETAILS_PER_MINUTE 10
/* A handled signal is taken to bear on an end that comes within this time. */
#define SIGNAL_BEARS_NS (10 * NS_PER_S)
/* A thread that is sampled this soon after a signal has been stopped by that one. */
#define DELIVERY_NS (250 * NS_PER_MS)
/* A thread whose end is reported this shortly before its process's is taken to have died with it.
 */
#define LAST_THREADS_NS (500 * NS_PER_MS)
#define MOST_ENDED_THREADS 1024

/* What a record needs of a thread. */
struct last_thread {
	struct tally_thread tally;
	pid_t inner_tid;
	struct sightings sightings;
	int64_t end_ns; /* 0 while it lives */
};

typedef VEC(struct last_thread) last_thread_vec;

struct last_moments {
	struct fatal_signal signal; /* its number is 0 until one has come */
	int64_t signal_ns;
	bool is_timeout;	    /* that signal is gunicorn's SIGABRT */
	struct fatal_signal latest; /* the same, or one that has followed from it */
	last_thread_vec ended;
	uint32_t unkept_threads; /* that have found `ended` full */
	struct growth growth;
	struct record_end end; /* its time is 0 until it has come */
};

static bool is_from_signal(const struct last_moments *last, const struct sightings *sightings,
			   int64_t time_ns)
{
	return last && last->signal.number && !sightings->at_signal.stopped_by &&
	       time_ns - last->signal_ns < DELIVERY_NS;
}

void deaths_note_sample(const struct image *image, struct image_thread *thread,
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

void deaths_note_rest(struct image_thread *thread, uint64_t rest_ns)
{
	if (thread->sightings.is_resting)
		thread->sightings.latest.time_ns += (int64_t)rest_ns;
}

void deaths_start(struct image *image, int64_t time_ns)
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

void deaths_note_signal(const struct tally *tally, struct image *image,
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

static void keep_ended(struct last_moments *last, const struct image_thread *thread, int64_t end_ns)
{
	// The tracer can find a thread again while that is on its way out.
	VEC_EACH(ended, &last->ended)
		if (ended->tally.tid == thread->tally.tid)
			return;
	vec_push(&last->ended, (struct last_thread){ thread->tally, thread->inner_tid,
						     thread->sightings, end_ns });
}

void deaths_note_thread_end(struct image *image, const struct image_thread *thread, int64_t time_ns)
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
		keep_ended(last, thread, time_ns);
}

void deaths_note_end(struct image *image, const struct record_end *record)
{
	if (image->last_moments)
		image->last_moments->end = *record;
}

void deaths_end_chunk(const struct tally *tally, const struct map *images, int64_t time_ns)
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

static void name_sender(struct tally *tally, const struct image *image,
			const struct fatal_signal *signal, struct death *death)
{
	char name[FATAL_NAME_BYTES + 1] = "";

	death->sender = !signal->has_sender				 ? SENDER_KERNEL
			: signal->sender_pid == image->process.facts.pid ? SENDER_ITSELF
									 : SENDER_PROCESS;
	if (death->sender != SENDER_PROCESS)
		return;
	memcpy(name, signal->sender_name, FATAL_NAME_BYTES);
	death->sender_pid = signal->sender_pid;
	death->sender_uid = signal->sender_uid;
	death->sender_name = profile_add_string(&tally->chunk, name);
}

/* Fills in the cause. Returns whether the last signal led to the end, and is its fatal moment. */
static bool judge(const struct last_moments *last, struct death *death)
{
	int status = last->end.wait_status;
	bool is_killed = status >= 0 && WIFSIGNALED(status);

	death->status = status < 0 || is_killed ? -1 : WEXITSTATUS(status);
	death->signal = is_killed ? WTERMSIG(status) : 0;
	death->cause = is_killed ? DEATH_SIGNAL : status < 0 ? DEATH_UNKNOWN : DEATH_STATUS;
	death->is_near_oom = last->end.is_near_oom;
	death->limit_bytes = last->end.limit_bytes;
	bool is_recent = last->end.time_ns - last->signal_ns < SIGNAL_BEARS_NS;
	// Writing a core file can take minutes.
	bool was_seen = is_killed && last->latest.number == death->signal &&
			(last->end.sees_signals || is_recent);

	// The kernel also marks a process that runs short of memory while it dies of another's
	// SIGKILL.
	if (death->signal == SIGKILL && last->end.is_oom_victim &&
	    !(was_seen && last->latest.has_sender)) {
		death->cause = DEATH_OOM;
		death->limit_bytes = was_seen ? last->latest.limit_bytes : 0;
		death->used_bytes = was_seen ? last->latest.used_bytes : 0;
		return was_seen;
	}
	if (last->is_timeout && status >= 0) {
		death->cause = DEATH_GUNICORN_TIMEOUT;
		death->signal = death->signal ?: SIGABRT;
		return true;
	}
	if (death->status > 0 && is_recent)
		death->signal = last->signal.number;
	return was_seen;
}

static struct death_thread describe_thread(struct tally *tally, struct image *image,
					   const struct last_thread *last, bool at_signal)
{
	const struct last_moments *moments = image->last_moments;
	const struct last_seen *seen =
		at_signal ? &last->sightings.at_signal : &last->sightings.latest;
	struct image_thread thread = { .tally = last->tally, .inner_tid = last->inner_tid };
	struct place place = seen->time_ns ? seen->place : (struct place){ .stack = NO_STACK };
	const struct row *row = image_row(tally, image, &thread, &place);
	struct death_thread out = { row->thread, .stack = seen->time_ns ? row->stack : NO_CALLER };
	int64_t fatal_ns = at_signal ? moments->signal_ns : moments->end.time_ns;

	if (at_signal && moments->signal.raising_tid == last->tally.tid)
		out.flags |= DEATH_THREAD_RAISED;
	if (!seen->time_ns)
		return out;
	if (at_signal ? seen->stopped_by : seen->stopped_by & SAMPLE_DYING)
		out.flags |= DEATH_THREAD_CURRENT;
	else
		out.age_ns = MAX(fatal_ns - seen->time_ns, 0);
	if (seen->asleep_ns) {
		out.flags |= DEATH_THREAD_ASLEEP;
		out.slept_ns = MAX(MIN(seen->time_ns, fatal_ns) - seen->asleep_ns, 0);
	}
	return out;
}

/* The thread that raised the signal comes first, and then those that served an endpoint or ran. */
static int compare_threads(const void *a_pointer, const void *b_pointer, void *chunk)
{
	const struct death_thread *a = a_pointer, *b = b_pointer;
	const struct thread *of_a = profile_thread(chunk, a->thread);
	const struct thread *of_b = profile_thread(chunk, b->thread);

	return COMPARE(b->flags & DEATH_THREAD_RAISED, a->flags & DEATH_THREAD_RAISED)
		       ?: COMPARE(!of_a->endpoint, !of_b->endpoint)
		       ?: COMPARE(a->stack == NO_CALLER, b->stack == NO_CALLER)
		       ?: COMPARE(a->flags & DEATH_THREAD_ASLEEP, b->flags & DEATH_THREAD_ASLEEP)
		       ?: COMPARE(of_a->tid, of_b->tid);
}

static struct death_thread *find_alike(const struct profile *chunk, struct death *death,
				       const struct death_thread *thread)
{
	for (struct death_thread *it = death->threads; it < death->threads + death->thread_count;
	     it++)
		if (it->stack == thread->stack && it->flags == thread->flags &&
		    profile_thread(chunk, it->thread)->endpoint ==
			    profile_thread(chunk, thread->thread)->endpoint)
			return it;
	return NULL;
}

static void add_threads(struct tally *tally, struct image *image, bool at_signal,
			struct death *death)
{
	struct last_moments *last = image->last_moments;
	VEC(struct death_thread) all = { 0 };

	death->unlisted_threads = last->unkept_threads;
	MAP_EACH(slot, &image->threads)
		keep_ended(last, slot->value, last->end.time_ns);
	VEC_EACH(thread, &last->ended)
		if (thread->tally.tid &&
		    (at_signal ? thread->sightings.saw_signal || thread->sightings.at_signal.time_ns
			       : last->end.time_ns - thread->end_ns <= LAST_THREADS_NS))
			vec_push(&all, describe_thread(tally, image, thread, at_signal));
	if (all.len)
		qsort_r(all.items, all.len, sizeof(*all.items), compare_threads, &tally->chunk);
	VEC_EACH(thread, &all) {
		struct death_thread *alike = all.len > DEATH_MAX_THREADS
						     ? find_alike(&tally->chunk, death, thread)
						     : NULL;

		if (alike) {
			alike->alike++;
			alike->age_ns = MAX(alike->age_ns, thread->age_ns);
			alike->slept_ns = MIN(alike->slept_ns, thread->slept_ns);
		} else if (death->thread_count < DEATH_MAX_THREADS) {
			death->threads[death->thread_count++] = *thread;
		} else {
			death->unlisted_threads++;
		}
	}
	vec_deinit(&all);
}

static bool may_have_details(struct death_allowance *allowance, const struct death *death)
{
	int64_t minute = death->time_ns / (60 * NS_PER_S);

	if (minute > allowance->minute || minute < allowance->minute - 1)
		*allowance = (struct death_allowance){ .minute = minute };
	return allowance->used[death->cause]++ < DETAILS_PER_MINUTE;
}

static void add_record(struct tally *tally, struct image *image, struct death_allowance *allowance)
{
	struct last_moments *last = image->last_moments;
	struct death death = { .time_ns = last->end.time_ns };
	bool at_signal = judge(last, &death);

	if (death.cause == DEATH_UNKNOWN ? !death.is_near_oom
					 : death.cause == DEATH_STATUS && !death.status)
		return;
	death.process = tally_process(tally, &image->process);
	if (at_signal || (death.cause == DEATH_STATUS && death.signal))
		name_sender(tally, image, &last->signal, &death);
	VEC_EACH(point, &tally->chunk.memory)
		if (point->process == death.process)
			death.rss_bytes = MAX(death.rss_bytes, point->max_rss_bytes);
	death.has_details = may_have_details(allowance, &death);
	if (death.has_details) {
		VEC_EACH(row, &tally->chunk.rows)
			if (profile_thread(&tally->chunk, row->thread)->process == death.process)
				growth_add_row(&last->growth, &tally->chunk, row);
		growth_write(&last->growth, tally, &death);
		add_threads(tally, image, at_signal, &death);
	}
	vec_push(&tally->chunk.deaths, death);
	profile_thin_deaths(&tally->chunk);
}

void deaths_close(struct tally *tally, struct image *image, struct death_allowance *allowance)
{
	struct last_moments *last = image->last_moments;

	if (!last)
		return;
	if (last->end.time_ns)
		add_record(tally, image, allowance);
	growth_deinit(&last->growth);
	vec_deinit(&last->ended);
	free(last);
	image->last_moments = NULL;
}

static void list_stacks(struct sightings *sightings, stack_refs *out)
{
	if (sightings->latest.time_ns)
		vec_push(out, &sightings->latest.place.stack);
	if (sightings->at_signal.time_ns)
		vec_push(out, &sightings->at_signal.place.stack);
}

void deaths_list_stacks(struct image *image, stack_refs *out)
{
	MAP_EACH(slot, &image->threads)
		list_stacks(&((struct image_thread *)slot->value)->sightings, out);
	if (image->last_moments)
		VEC_EACH(thread, &image->last_moments->ended)
			list_stacks(&thread->sightings, out);
}
