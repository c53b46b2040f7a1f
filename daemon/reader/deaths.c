#include "daemon/reader/deaths.h"

#include "common/base/clock.h"
#include "daemon/reader/last_moments.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define DETAILS_PER_MINUTE 10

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
	struct place place = seen->place;
	const char *windows = seen->time_ns ? image_cover(tally, image, &thread, &place) : NULL;
	struct labels labels = { windows, place.task.kind, place_endpoint(&place.request) };
	struct death_thread out = { tally_thread(tally, &thread.tally, labels),
				    .stack = NO_CALLER };
	int64_t fatal_ns = at_signal ? moments->signal_ns : moments->end.time_ns;

	if (at_signal && moments->signal.raising_tid == last->tally.tid)
		out.flags |= DEATH_THREAD_RAISED;
	if (!seen->time_ns)
		return out;
	out.stack = tally_stack(tally, place.stack);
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
		last_moments_keep_thread(last, slot->value, last->end.time_ns);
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

void deaths_add(struct tally *tally, struct image *image, struct death_allowance *allowance)
{
	if (image->last_moments && image->last_moments->end.time_ns)
		add_record(tally, image, allowance);
}
