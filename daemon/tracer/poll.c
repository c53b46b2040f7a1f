#include "daemon/tracer/poll.h"

#include "daemon/tracer/sample.h"
#include "daemon/tracer/seize.h"
#include "daemon/tracer/stops.h"
#include "daemon/tracer/target.h"
#include "daemon/tracer/ticks.h"
#include "daemon/tracer/touch.h"

/* With clocks to sample the CPU, waiting time needs no finer steps than this. */
#define SHORTEST_WAIT_POLL_NS (10 * NS_PER_MS)
/* Without clocks, nothing says when a sleeper runs; up to this many are simply polled. */
#define ALWAYS_POLLED_THREADS 32
/* Polling a sleeper for this long costs about as much as putting it to rest and waking it. */
#define DORMANT_AFTER_NS (200 * NS_PER_MS)
#define STEADY_AFTER_NS (500 * NS_PER_MS)
#define STEADY_POLL_NS (50 * NS_PER_MS)
/* What a stop keeps a thread off the CPU, which is no wait of its own. */
#define USUAL_STOP_NS (50 * NS_PER_US)
/* A thread that is plainly computing has its state and name read at one poll in so many. */
#define POLLS_PER_STAT 4
#define SMALLEST_MISSED_WAIT_NS (2 * NS_PER_MS)
/* The clock of a running thread may be this far behind. */
#define SCHEDULER_TICK_NS (10 * NS_PER_MS)
#define BLOCKER_PAUSE_NS (2 * NS_PER_S)

/* A timeline shows where each wait begins, and so is as fine as the samples. */
static int64_t wait_period_ns(const struct recording *rec)
{
	return MAX(governor_period_ns(&rec->governor),
		   rec->settings.timeline ? 0 : SHORTEST_WAIT_POLL_NS);
}

int64_t poll_schedule(struct recording *rec)
{
	if (rec->next_poll_ns)
		return rec->next_poll_ns;
	bool is_trigger = rec->clockless_threads;
	int64_t period_ns = governor_period_ns(&rec->governor);

	if (!is_trigger && !rec->awake.len) {
		rec->last_poll_ns = 0;
		rec->steady = false;
		return INT64_MAX;
	}
	if (!is_trigger)
		period_ns = wait_period_ns(rec);
	if (!rec->last_poll_ns)
		rec->last_poll_ns = rec->now_ns;
	rec->steady = !is_trigger && !rec->settings.timeline &&
		      rec->now_ns - rec->restless_ns > STEADY_AFTER_NS;
	if (rec->steady)
		return rec->next_poll_ns = rec->last_poll_ns + STEADY_POLL_NS;
	// After a long poll, as long again is left for everything else.
	rec->next_poll_ns = MAX(rec->last_poll_ns + governor_random(&rec->governor, period_ns / 2,
								    period_ns * 3 / 2),
				2 * rec->now_ns - rec->last_poll_ns);
	return rec->next_poll_ns;
}

static void charge_rest_until(struct thread *thread, int64_t until_ns)
{
	uint64_t rest_ns = (uint64_t)(until_ns - thread->rest_charged_ns);
	struct amounts amounts = { .wait_ns = rest_ns, .blocked_ns = rest_ns };

	if (until_ns > thread->rest_charged_ns && sample_again(thread, MEMO_RESTING, amounts))
		thread->rest_charged_ns = until_ns;
}

/* Up to where it would have been charged had it been polled all along. */
void poll_charge_dormant(struct recording *rec, struct thread *thread)
{
	if (thread->dormant)
		charge_rest_until(thread, rec->last_poll_ns
						  ? rec->last_poll_ns
						  : rec->now_ns - wait_period_ns(rec) / 2);
}

/* As if polling had never paused, or a short wait that follows each wake-up would never be seen. */
static void resume_polling(struct recording *rec)
{
	rec->steady = false;
	rec->next_poll_ns = rec->now_ns + governor_random(&rec->governor, 0, wait_period_ns(rec));
	rec->last_poll_ns = rec->next_poll_ns - wait_period_ns(rec);
}

void poll_note_new_thread(struct recording *rec)
{
	rec->restless_ns = rec->now_ns;
	if (rec->steady)
		resume_polling(rec);
}

void poll_note_running(struct recording *rec, struct thread *thread)
{
	int64_t cpu_before_ns = thread->sched.cpu_ns;

	if (!thread->dormant)
		return;
	thread_read_sched(thread);
	if (!rec->last_poll_ns || rec->steady)
		resume_polling(rec);
	charge_rest_until(thread, rec->last_poll_ns - (thread->sched.cpu_ns - cpu_before_ns));
	thread_set_dormant(rec, thread, false);
	thread->has_woken = true;
	rec->restless_ns = rec->now_ns;
	thread_watch_faults(rec, thread);
}

void poll_forget_sleepers(struct recording *rec)
{
	MAP_EACH(slot, &rec->threads) {
		struct thread *thread = slot->value;

		poll_note_running(rec, thread);
		thread->resting_slices = NOT_RESTING;
	}
}

static void go_dormant(struct recording *rec, struct thread *thread)
{
	if (clocks_running(&thread->clocks)) {
		touch_settle(rec, thread, SETTLE_IF_AFFORDABLE);
		faults_watch_storm(&thread->faults, rec->now_ns);
		if (rec->now_ns - thread->asleep_ns < DORMANT_AFTER_NS && thread->has_woken)
			return;
		clocks_watch_switch(&thread->clocks);
		// It may have run and left the CPU again just before the event was armed.
		if (!thread_read_sched(thread) || thread->sched.slices != thread->resting_slices)
			return;
		touch_settle(rec, thread, SETTLE_NOW);
		faults_end_storm(&thread->faults);
	} else if (thread->target->threads.len <= ALWAYS_POLLED_THREADS) {
		return;
	}
	thread_set_dormant(rec, thread, true);
}

static void read_sleeper(struct recording *rec, struct thread *thread, char state, int64_t since_ns)
{
	uint64_t rest_ns = (uint64_t)(rec->last_poll_ns - since_ns);
	struct amounts amounts = { .wait_ns = rest_ns, .blocked_ns = rest_ns };
	uint64_t slices = thread->sched.slices;

	sample_copy_asleep(rec, thread, state);
	thread_note_sleep_at(thread, sample_leaf(rec));
	thread->target->has_python_blocker |= thread->blocks && sample_leaf(rec);
	// Not the time of the poll's start: the sleep may have begun since.
	thread->asleep_ns = clock_monotonic_ns();
	thread->rest_charged_ns = rec->last_poll_ns;
	amounts.wait_ns += (uint64_t)(thread->sched.queued_ns - thread->charged_queued_ns);
	thread->charged_queued_ns = thread->sched.queued_ns;
	if (sample_publish(rec, thread, amounts, 0, 1U << MEMO_RESTING))
		thread->resting_slices = slices;
}

static void follow_faults(struct recording *rec, struct thread *thread)
{
	if (faults_rest(&thread->faults))
		touch_settle(rec, thread, SETTLE_IF_AFFORDABLE);
	else
		faults_chase_run(&thread->faults);
	faults_watch_storm(&thread->faults, rec->now_ns);
}

static void on_running(struct recording *rec, struct thread *thread, const struct proc_stat *stat)
{
	if (!clocks_running(&thread->clocks)) {
		tick_on_timer(rec, thread, stat);
		return;
	}
	// Our signal is stuck behind its mask: from here on it is read without a stop.
	if (thread->stops &&
	    stat->pending_signals & stat->blocked_signals & SIGNAL_BIT(STOP_SIGNAL)) {
		thread_set_stops(thread, false);
		thread->blocks = true;
		thread->stoppable_after_ns = rec->now_ns + BLOCKER_PAUSE_NS;
	}
	follow_faults(rec, thread);
}

static void note_missed_wait(struct recording *rec, struct thread *thread, int64_t off_cpu_ns)
{
	if (off_cpu_ns > SMALLEST_MISSED_WAIT_NS)
		rec->restless_ns = rec->now_ns;
	if (off_cpu_ns > SCHEDULER_TICK_NS)
		sample_again(thread, MEMO_UNKNOWN,
			     (struct amounts){ .wait_ns = (uint64_t)off_cpu_ns });
}

/* False if the thread has gone. */
static bool poll_thread(struct recording *rec, struct thread *thread, int64_t since_ns)
{
	struct proc_stat stat;

	// The count of slices comes first: if the thread runs after that, the next poll sees it.
	if (!thread_read_sched(thread))
		return false;
	int64_t off_cpu_ns = rec->last_poll_ns - since_ns -
			     (thread->sched.cpu_ns - thread->polled.cpu_ns) -
			     (thread->sched.queued_ns - thread->polled.queued_ns) -
			     thread->unpolled_stops * USUAL_STOP_NS;
	bool was_sampled = thread->unpolled_stops;

	thread->unpolled_stops = 0;
	thread->ran_through_poll = thread->sched.slices == thread->polled.slices &&
				   thread->sched.cpu_ns > thread->polled.cpu_ns;
	thread->polled = thread->sched;
	if (thread->sched.slices == thread->resting_slices) {
		rec->restless_ns = rec->now_ns;
		charge_rest_until(thread, rec->last_poll_ns);
		go_dormant(rec, thread);
		return true;
	}
	// Until it ran, it counted as resting: that covers the first of its waits for a CPU.
	if (thread->resting_slices != NOT_RESTING)
		thread->charged_queued_ns +=
			(thread->sched.queued_ns - thread->charged_queued_ns) /
			(int64_t)(thread->sched.slices - thread->resting_slices);
	thread->resting_slices = NOT_RESTING;
	if (rec->steady && was_sampled && off_cpu_ns <= SMALLEST_MISSED_WAIT_NS &&
	    ++thread->steady_polls % POLLS_PER_STAT) {
		follow_faults(rec, thread);
		return true;
	}
	if (!thread_read_stat(thread, &stat))
		return false;
	if (stat.state == 'R') {
		on_running(rec, thread, &stat);
		if (rec->steady)
			note_missed_wait(rec, thread, off_cpu_ns);
	} else if (stat.state != 't' || !thread->target->traced || thread->listening) {
		rec->restless_ns = rec->now_ns;
		read_sleeper(rec, thread, stat.state,
			     rec->steady ? rec->last_poll_ns - MAX(off_cpu_ns, 0) : since_ns);
	}
	return true;
}

/* The process's CPU clock shows in one call whether any dormant thread has run. */
static void wake_clockless(struct recording *rec, struct target *target)
{
	if (target->process_cpu_ns <= target->explained_cpu_ns)
		return;
	MAP_EACH(slot, &target->threads) {
		struct thread *thread = slot->value;

		if (!thread->dormant || clocks_running(&thread->clocks))
			continue;
		if (!thread_read_sched(thread) || thread->sched.slices != thread->resting_slices)
			poll_note_running(rec, thread);
	}
	target->explained_cpu_ns = clock_read_ns(target->cpu_clock);
}

static bool has_dormant_clockless(const struct target *target)
{
	return target->clockless_threads && target->awake_threads < target->threads.len;
}

void poll_run(struct recording *rec)
{
	int64_t since_ns = rec->last_poll_ns;

	rec->last_poll_ns = rec->now_ns;
	rec->next_poll_ns = 0;
	MAP_EACH(slot, &rec->targets) {
		struct target *target = slot->value;

		if (target->sampling && !target->traced && target->awake_threads) {
			rec->restless_ns = rec->now_ns;
			seize_find_threads(rec, target, false);
		}
		if (has_dormant_clockless(target))
			target->process_cpu_ns = clock_read_ns(target->cpu_clock);
	}
	// Backwards, since a thread that leaves the list is replaced by the last.
	for (size_t i = rec->awake.len; i > 0; i = MIN(i - 1, rec->awake.len)) {
		struct thread *thread = rec->awake.items[i - 1];

		if (!poll_thread(rec, thread, since_ns) && !thread->target->traced)
			target_lose_thread(rec, thread);
		stops_keep_up(rec);
	}
	MAP_EACH(slot, &rec->targets)
		if (has_dormant_clockless(slot->value))
			wake_clockless(rec, slot->value);
}
