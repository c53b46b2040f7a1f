#include "daemon/collect/model/poll.h"

#include "common/base/io.h"
#include "daemon/collect/model/sample.h"
#include "daemon/sys/perf.h"

/* With clocks to sample the CPU, waiting time needs no finer steps than this. */
#define SHORTEST_PERIOD_NS (10 * NS_PER_MS)
/* Polls take at most one part in so many of the overhead cap, unless that makes them this rare. */
#define CAP_PARTS 4
#define LONGEST_THRIFTY_PERIOD_NS (100 * NS_PER_MS)
#define STEP_NS NS_PER_MS
/* Without clocks, nothing says when a sleeper runs; up to this many are simply polled. */
#define ALWAYS_POLLED_THREADS 32
/* Polling a sleeper for this long costs about as much as putting it to rest and waking it. */
#define DORMANT_AFTER_NS (200 * NS_PER_MS)
#define STEADY_AFTER_NS (500 * NS_PER_MS)
#define STEADY_PERIOD_NS (50 * NS_PER_MS)
/* A steady poll waits this long for the tracer to wake for another reason. */
#define STEADY_SLACK_NS (17 * NS_PER_MS)
#define USUAL_STOP_NS (50 * NS_PER_US)
/* A thread that is plainly computing has its state and name read at one poll in so many. */
#define POLLS_PER_STAT 4
/* Interrupts and a hypervisor may take one part in so many of a thread's time on its CPU. */
#define STOLEN_PARTS 50
#define SMALLEST_MISSED_WAIT_NS (10 * NS_PER_MS)
/* After a thread has waited this long for a CPU between two polls, CPUs count as scarce a while. */
#define CROWDED_FROM_NS (2 * NS_PER_MS)
#define CROWDED_FOR_NS (2 * NS_PER_S)
/* In this much CPU time, a thread that wakes has at most finished its system call. */
#define WAKING_CPU_NS (100 * NS_PER_US)
/* At each poll, a thread's longest wait for a CPU fades by one part in so many. */
#define FADING_PARTS 32

static int64_t wait_period_ns(const struct sampling *sampling)
{
	const struct governor *governor = &sampling->governor;
	int64_t thrifty_ns = governor->cap_ppm ? sampling->poll.usual_cost_ns * CAP_PARTS *
							 1000000 / governor->cap_ppm
					       : 0;
	// A timeline shows where each wait begins, and so is as fine as the samples.
	int64_t shortest_ns = sampling->settings.timeline ? 0 : SHORTEST_PERIOD_NS;

	return MAX(MAX(governor_period_ns(governor), shortest_ns),
		   MIN(thrifty_ns, LONGEST_THRIFTY_PERIOD_NS));
}

static void schedule(struct sampling *sampling)
{
	struct poll_state *poll = &sampling->poll;
	bool takes_samples = sampling->clockless_threads;
	int64_t period_ns =
		takes_samples ? governor_period_ns(&sampling->governor) : wait_period_ns(sampling);

	if (!poll->last_ns)
		poll->last_ns = sampling->now_ns;
	poll->is_steady = !takes_samples && !sampling->settings.timeline &&
			  sampling->now_ns - poll->restless_ns > STEADY_AFTER_NS;
	if (poll->is_steady) {
		poll->next_ns = poll->last_ns + STEADY_PERIOD_NS;
		return;
	}
	// After a long poll, as long again is left for everything else.
	poll->next_ns = MAX(poll->last_ns + governor_random(&sampling->governor, period_ns / 2,
							    period_ns * 3 / 2),
			    2 * sampling->now_ns - poll->last_ns);
}

int64_t poll_due_ns(struct sampling *sampling)
{
	struct poll_state *poll = &sampling->poll;

	if (poll->threads_left)
		return 0;
	if (!poll->next_ns && !sampling->clockless_threads && !sampling->awake.len) {
		poll->last_ns = 0;
		poll->is_steady = false;
		return INT64_MAX;
	}
	if (!poll->next_ns)
		schedule(sampling);
	return poll->next_ns + (poll->is_steady ? STEADY_SLACK_NS : 0);
}

bool poll_is_due(const struct sampling *sampling)
{
	return sampling->poll.next_ns && sampling->now_ns >= sampling->poll.next_ns;
}

/* If `is_queued`, it has woken on that line, and the scheduler's count will have this time too. */
static void charge_rest_until(struct sampling *sampling, struct thread *thread, int64_t until_ns,
			      bool is_queued)
{
	uint64_t rest_ns = (uint64_t)(until_ns - thread->poll.rest_charged_ns);
	struct amounts amounts = { .wait_ns = rest_ns, .queued_ns = is_queued ? rest_ns : 0 };

	if (until_ns <= thread->poll.rest_charged_ns ||
	    !sample_again(sampling, thread, MEMO_RESTING, amounts))
		return;
	thread->poll.rest_charged_ns = until_ns;
	thread->account.queued_ns += (int64_t)amounts.queued_ns;
}

/* It is charged as far as it would have been had it been polled all along. */
void poll_charge_dormant(struct sampling *sampling, struct thread *thread)
{
	if (thread->is_dormant)
		charge_rest_until(sampling, thread,
				  sampling->poll.last_ns
					  ?: sampling->now_ns - wait_period_ns(sampling) / 2,
				  false);
}

/* Polls go on as if they had never paused, or a short wait after each wake-up would never be seen.
 */
static void become_restless(struct sampling *sampling)
{
	struct poll_state *poll = &sampling->poll;

	poll->restless_ns = sampling->now_ns;
	if (poll->threads_left || (poll->last_ns && !poll->is_steady))
		return;
	poll->is_steady = false;
	poll->next_ns = sampling->now_ns +
			governor_random(&sampling->governor, 0, wait_period_ns(sampling));
	poll->last_ns = poll->next_ns - wait_period_ns(sampling);
}

void poll_add_thread(struct sampling *sampling, struct thread *thread)
{
	become_restless(sampling);
	thread_set_dormant(sampling, thread, false);
	thread->poll.sched = thread->sched;
}

void poll_remove_thread(struct sampling *sampling, struct thread *thread, int64_t end_ns)
{
	struct amounts queued = account_take_queued(&thread->account, thread->sched.queued_ns);

	if (queued.wait_ns)
		sample_again(sampling, thread, MEMO_UNKNOWN, queued);
	// With many threads, or under the cap, the last poll may be long ago.
	if (thread->poll.resting_slices != NOT_RESTING)
		charge_rest_until(sampling, thread, end_ns - SHORTEST_PERIOD_NS / 2, false);
	thread_set_dormant(sampling, thread, true);
	if (thread->poll.switch_fd < 0)
		return;
	map_remove(&sampling->events, (uint64_t)thread->poll.switch_fd);
	fd_release(&thread->poll.switch_fd);
}

void poll_note_running(struct sampling *sampling, struct thread *thread)
{
	if (!thread->is_dormant)
		return;
	thread_read_sched(thread);
	become_restless(sampling);
	const struct proc_schedstat *before = &thread->poll.sched, *now = &thread->sched;
	int64_t queued_ns = now->queued_ns - before->queued_ns;
	int64_t woke_ns = sampling->poll.last_ns - (now->cpu_ns - before->cpu_ns) - queued_ns;

	charge_rest_until(sampling, thread, woke_ns, false);
	// The first of its waits for a CPU was on the line where it had slept.
	charge_rest_until(sampling, thread,
			  woke_ns + queued_ns / (int64_t)MAX(now->slices - before->slices, 1),
			  true);
	thread_set_dormant(sampling, thread, false);
	thread->poll.has_woken = true;
}

void poll_note_stop(struct sampling *sampling, struct thread *thread)
{
	poll_note_running(sampling, thread);
	thread->poll.stops++;
}

bool poll_take_notice(struct thread *thread, int fd)
{
	thread->poll.switch_is_armed &= fd != thread->poll.switch_fd;
	return fd == thread->poll.switch_fd;
}

void poll_forget_stack(struct sampling *sampling, struct thread *thread)
{
	poll_note_running(sampling, thread);
	thread->poll.resting_slices = NOT_RESTING;
	thread->poll.is_waking = false;
}

int64_t poll_slept_ns(const struct sampling *sampling, struct thread *thread)
{
	// If it has run only once since it was seen asleep, that was this same sleep.
	bool is_same_sleep = thread->poll.resting_slices != NOT_RESTING &&
			     thread_read_sched(thread) &&
			     thread->sched.slices == thread->poll.resting_slices + 1;

	return is_same_sleep ? sampling->now_ns - thread->poll.asleep_ns : 0;
}

bool poll_has_slept_at(const struct thread *thread, uint64_t leaf)
{
	for (size_t i = 0; leaf && i < ARRAY_LEN(thread->poll.resting_places); i++)
		if (thread->poll.resting_places[i] == leaf)
			return true;
	return false;
}

static void note_resting_place(struct thread *thread, uint64_t leaf)
{
	uint64_t *places = thread->poll.resting_places;

	if (poll_has_slept_at(thread, leaf))
		return;
	memmove(places + 1, places, sizeof(thread->poll.resting_places) - sizeof(*places));
	places[0] = leaf;
}

/* Asks for one notice, when the thread next leaves a CPU. Until then, its clock's ticks show it. */
static bool watch_switch(struct sampling *sampling, struct thread *thread)
{
	struct perf_request request = { PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_KERNEL | PERF_USER,
					.period = 1, .disabled = true };
	struct thread_poll *poll = &thread->poll;

	if (poll->switch_fd < 0) {
		poll->switch_fd = perf_open(thread->tid, request);
		if (poll->switch_fd < 0)
			return false;
		perf_route_to_tracer(poll->switch_fd);
		map_put(&sampling->events, (uint64_t)poll->switch_fd, thread);
	}
	if (!poll->switch_is_armed)
		perf_arm_once(poll->switch_fd);
	poll->switch_is_armed = true;
	// It may have run and left the CPU again just before the event was armed.
	return thread_read_sched(thread) && thread->sched.slices == poll->resting_slices;
}

static void consider_dormancy(struct sampling *sampling, struct thread *thread)
{
	if (thread->trigger->has_clock) {
		thread_settle(sampling, thread, SETTLE_IF_CHEAP);
		if ((sampling->now_ns - thread->poll.asleep_ns < DORMANT_AFTER_NS &&
		     (thread->poll.has_woken || thread->is_born)) ||
		    !watch_switch(sampling, thread))
			return;
		thread_settle(sampling, thread, SETTLE_FOR_REST);
	} else if (thread->process->threads.len <= ALWAYS_POLLED_THREADS) {
		return;
	}
	thread_set_dormant(sampling, thread, true);
}

static void read_sleeper(struct sampling *sampling, struct thread *thread, char state,
			 int64_t since_ns)
{
	struct amounts amounts = account_take_queued(&thread->account, thread->sched.queued_ns);
	uint64_t slices = thread->sched.slices;

	// After long computing, it has queued for a CPU since its last tick, and not in this call.
	if (sampling->poll.is_steady && amounts.queued_ns > SMALLEST_MISSED_WAIT_NS) {
		sample_again(sampling, thread, MEMO_UNKNOWN, amounts);
		amounts = (struct amounts){ 0 };
	}
	amounts.wait_ns += (uint64_t)MAX(sampling->poll.last_ns - since_ns, 0);
	sample_copy_asleep(sampling, thread, state);
	// A thread that has woken meanwhile may have been read in the middle of a call or a return.
	if (!thread_read_sched(thread) || thread->sched.slices != slices)
		sample_copy_running(sampling, thread, 0);
	else
		note_resting_place(thread, stack_copy_leaf(sampling->copy));
	// The sleep may have begun after the poll did.
	thread->poll.asleep_ns = clock_monotonic_ns();
	thread->poll.rest_charged_ns = sampling->poll.last_ns;
	if (sample_send(sampling, thread, amounts, SAMPLE_ASLEEP, 1U << MEMO_RESTING))
		thread->poll.resting_slices = slices;
}

/* Returns the time off the CPU that no poll has seen, once it is more than the count's lag. */
static int64_t find_missed_wait(struct sampling *sampling, struct thread *thread)
{
	const struct poll_state *poll = &sampling->poll;
	const struct proc_schedstat *before = &thread->poll.sched, *now = &thread->sched;
	int64_t passed_ns = poll->last_ns - poll->since_ns, *most_ns = &thread->poll.most_queued_ns;

	*most_ns = MAX(*most_ns - *most_ns / FADING_PARTS, now->queued_ns - before->queued_ns);
	// The scheduler counts a wait for a CPU only as it ends, so that count lags too.
	int64_t lag_ns = sampling->scheduler_tick_ns + 2 * *most_ns;
	int64_t off_cpu_ns = passed_ns - (now->cpu_ns - before->cpu_ns) -
			     (now->queued_ns - before->queued_ns) -
			     thread->poll.stops * USUAL_STOP_NS;
	int64_t missed_ns =
		MAX(thread->poll.unexplained_ns + off_cpu_ns - passed_ns / STOLEN_PARTS, -lag_ns);

	thread->poll.unexplained_ns = poll->is_steady && missed_ns <= lag_ns ? missed_ns : 0;
	return poll->is_steady && missed_ns > lag_ns ? missed_ns : 0;
}

static void on_running(struct sampling *sampling, struct thread *thread,
		       const struct proc_stat *stat)
{
	thread_set_fragile(thread, false);
	if (thread->trigger->on_running)
		thread->trigger->on_running(sampling, thread, stat);
}

static bool is_crowded(const struct sampling *sampling)
{
	return sampling->now_ns - sampling->poll.crowded_ns < CROWDED_FOR_NS;
}

/*
 * For a thread that has not run since it was seen asleep. It may have woken and be waiting for a
 * CPU. Only its state shows that, and is dearer to read.
 */
static void poll_sleeper(struct sampling *sampling, struct thread *thread)
{
	struct proc_stat stat;
	bool is_queued =
		is_crowded(sampling) && thread_read_stat(thread, &stat) && stat.state == 'R';

	charge_rest_until(sampling, thread, sampling->poll.last_ns, is_queued);
	if (!is_queued)
		consider_dormancy(sampling, thread);
}

/* False if the thread has gone. */
static bool poll_thread(struct sampling *sampling, struct thread *thread)
{
	struct poll_state *poll = &sampling->poll;
	struct thread_poll *own = &thread->poll;
	struct proc_stat stat;

	// The count of slices comes first: if the thread runs after that, the next poll sees it.
	if (!thread_read_sched(thread))
		return false;
	int64_t missed_ns = find_missed_wait(sampling, thread);
	int64_t queued_ns = thread->sched.queued_ns - own->sched.queued_ns;
	bool has_new_slice = thread->sched.slices != own->sched.slices;
	int64_t ran_ns = thread->sched.cpu_ns - own->sched.cpu_ns;
	bool is_stalled = own->is_waking && !has_new_slice && !ran_ns;

	own->is_waking = is_stalled || (own->resting_slices != NOT_RESTING && has_new_slice &&
					ran_ns < WAKING_CPU_NS);
	own->stops = 0;
	own->ran_throughout = !has_new_slice && ran_ns > 0;
	own->sched = thread->sched;
	if (queued_ns > CROWDED_FROM_NS)
		poll->crowded_ns = sampling->now_ns;
	if (missed_ns || thread->sched.slices == own->resting_slices)
		poll->restless_ns = sampling->now_ns;
	if (thread->sched.slices == own->resting_slices) {
		poll_sleeper(sampling, thread);
		return true;
	}
	own->resting_slices = NOT_RESTING;
	if (poll->is_steady && !missed_ns && !is_crowded(sampling) &&
	    ++own->steady_polls % POLLS_PER_STAT) {
		on_running(sampling, thread, NULL);
		return true;
	}
	if (!thread_read_stat(thread, &stat))
		return false;
	own->is_waking &= stat.state == 'R';
	if (stat.state == 'R') {
		// Newer kernels let a quota hold a thread back only as it returns from its call.
		if (is_stalled && is_crowded(sampling))
			charge_rest_until(sampling, thread, poll->last_ns, true);
		on_running(sampling, thread, &stat);
		// One that has not left its CPU, or has not got it back, has not waited of its own
		// accord.
		if (missed_ns > SMALLEST_MISSED_WAIT_NS && has_new_slice)
			sample_again(sampling, thread, MEMO_UNKNOWN,
				     (struct amounts){ .wait_ns = (uint64_t)missed_ns });
	} else if (stat.state != 't' ||
		   !hold_has(&sampling->hold, thread->process->target.pid, thread->tid)) {
		poll->restless_ns = sampling->now_ns;
		// A sleeper waits for no CPU, so all that is unexplained was a wait of its own.
		missed_ns += MAX(own->unexplained_ns, 0);
		own->unexplained_ns = 0;
		read_sleeper(sampling, thread, stat.state,
			     poll->is_steady ? poll->last_ns - missed_ns : poll->since_ns);
	}
	return true;
}

static bool has_dormant_clockless(const struct process *process)
{
	return process->clockless_threads && process->awake_threads < process->threads.len;
}

/* The process's CPU clock shows in one call whether any dormant thread has run. */
static void wake_clockless(struct sampling *sampling, struct process *process)
{
	if (process->polled_cpu_ns <= process->explained_cpu_ns)
		return;
	MAP_EACH(slot, &process->threads) {
		struct thread *thread = slot->value;

		if (thread->is_dormant && !thread->trigger->has_clock &&
		    (!thread_read_sched(thread) ||
		     thread->sched.slices != thread->poll.resting_slices))
			poll_note_running(sampling, thread);
	}
	process->explained_cpu_ns = clock_read_ns(process->cpu_clock);
}

static void begin_poll(struct sampling *sampling)
{
	struct poll_state *poll = &sampling->poll;

	poll->since_ns = poll->last_ns;
	poll->last_ns = sampling->now_ns;
	poll->next_ns = poll->cost_ns = 0;
	poll->threads_left = sampling->awake.len;
	for (struct map_slot *slot = NULL;
	     sampling->clockless_threads && (slot = map_next(&sampling->processes, slot));) {
		struct process *process = slot->value;

		if (has_dormant_clockless(process))
			process->polled_cpu_ns = clock_read_ns(process->cpu_clock);
	}
}

static void end_poll(struct sampling *sampling)
{
	struct poll_state *poll = &sampling->poll;

	for (struct map_slot *slot = NULL;
	     sampling->clockless_threads && (slot = map_next(&sampling->processes, slot));)
		if (has_dormant_clockless(slot->value))
			wake_clockless(sampling, slot->value);
	// One poll that the scheduler interrupted says little about the next.
	poll->usual_cost_ns += (MIN(poll->cost_ns, 2 * poll->usual_cost_ns + USUAL_STOP_NS) -
				poll->usual_cost_ns) /
			       8;
}

void poll_step(struct sampling *sampling)
{
	struct poll_state *poll = &sampling->poll;
	int64_t start_ns = sampling->now_ns;

	if (!poll->threads_left && !poll_is_due(sampling))
		return;
	if (!poll->threads_left)
		begin_poll(sampling);
	// The list is gone through backwards, since a thread that leaves it is replaced by the
	// last.
	while ((poll->threads_left = MIN(poll->threads_left, sampling->awake.len)) &&
	       sampling->now_ns - start_ns < STEP_NS) {
		struct thread *thread = sampling->awake.items[poll->threads_left - 1];

		if (!poll_thread(sampling, thread))
			vec_push(&sampling->gone, thread->tid);
		poll->threads_left--;
		sampling->now_ns = clock_monotonic_ns();
	}
	poll->cost_ns += sampling->now_ns - start_ns;
	if (!poll->threads_left)
		end_poll(sampling);
}
