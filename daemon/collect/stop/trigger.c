#include "daemon/collect/stop/trigger.h"

#include "daemon/collect/model/ask.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/model/sample.h"
#include "daemon/collect/stop/calls.h"
#include "daemon/collect/stop/touch.h"

#include <errno.h>

/* Five events, a breakpoint or two, and the clock of a brief stop. */
#define FDS_PER_THREAD 8
/* Of the threads that sleep at attach, this many get fault events at once; the rest on waking. */
#define EAGER_FAULT_THREADS 16
/* A new period lengthens a stop, or costs a running thread two interrupts, so each serves a few. */
#define STOPPED_TICKS_PER_PERIOD 3
#define UNSTOPPED_TICKS_PER_PERIOD 8
#define AT_ONCE_NS (50 * NS_PER_US)
#define MEASURE_EVERY_NS (8 * NS_PER_MS)
#define SITE_PATIENCE_NS (5 * NS_PER_S)
/* Only the C library itself can block this one, as it does while it starts or ends a thread. */
#define LIBRARY_SIGNAL 32

static bool start_process(struct process *process, struct error *err)
{
	(void)err;
	process->trigger_state = xcalloc(1, sizeof(struct stop_process));
	return true;
}

static void stop_process(struct process *process)
{
	free(process->trigger_state);
}

static void watch_faults(struct sampling *sampling, struct thread *thread)
{
	struct stop_thread *state = stop_thread_of(thread);
	struct process *process = thread->process;
	bool is_roomy = thread->tid == process->target.pid ||
			(process->threads.len < EAGER_FAULT_THREADS && !thread->is_born);

	if (faults_running(&state->faults) ||
	    !faults_open(&state->faults, thread->tid, &sampling->governor, sampling->now_ns,
			 is_roomy))
		return;
	map_put(&sampling->events, (uint64_t)state->faults.user.fd, thread);
	map_put(&sampling->events, (uint64_t)state->faults.kernel.fd, thread);
	clocks_watch_entries(&state->clocks, state->faults.kernel.fd);
	state->faults.user.owed_bytes += faults_take(&stop_process_of(thread)->left_touched_bytes);
	process->sees_faults = true;
	if (state->stops)
		perf_route_to_thread(state->faults.user.fd, thread->tid);
}

static bool start_thread(struct sampling *sampling, struct thread *thread, struct first_tick first,
			 const struct proc_stat *stat)
{
	struct stop_thread state = {
		.faults = FAULTS_INIT,
		.sites = SITES_INIT,
		.began_blocking = stat->blocked_signals & SIGNAL_BIT(STOP_SIGNAL),
		.ticks_on_period = UNSTOPPED_TICKS_PER_PERIOD,
		.carried_ns = first.weight_ns - first.after_ns,
	};

	errno = EMFILE;
	if (sampling->spare_fds < FDS_PER_THREAD ||
	    !clocks_open(&state.clocks, thread->tid, first.after_ns))
		return false;
	sampling->spare_fds -= FDS_PER_THREAD;
	thread->trigger_state = xmemdup(&state, sizeof(state));
	map_put(&sampling->events, (uint64_t)state.clocks.user_fd, thread);
	map_put(&sampling->events, (uint64_t)state.clocks.kernel_fd, thread);
	if (thread->is_born || stat->state == 'R' ||
	    thread->process->threads.len < EAGER_FAULT_THREADS)
		watch_faults(sampling, thread);
	return true;
}

static void stop_thread(struct sampling *sampling, struct thread *thread)
{
	struct stop_thread *state = stop_thread_of(thread);
	int fds[] = { state->clocks.user_fd, state->clocks.kernel_fd, state->faults.user.fd,
		      state->faults.kernel.fd };

	touch_finish(sampling, thread);
	calls_leave_sites(sampling, thread);
	for (size_t i = 0; i < ARRAY_LEN(fds); i++)
		map_remove(&sampling->events, (uint64_t)fds[i]);
	clocks_deinit(&state->clocks);
	faults_deinit(&state->faults);
	sites_deinit(&state->sites);
	sampling->spare_fds += FDS_PER_THREAD;
	free(state);
}

static void set_stops(struct thread *thread, bool stops)
{
	struct stop_thread *state = stop_thread_of(thread);
	int fds[] = { state->clocks.user_fd, state->faults.user.fd };

	state->stops = stops;
	for (size_t i = 0; i < ARRAY_LEN(fds) && fds[i] >= 0; i++) {
		if (stops)
			perf_route_to_thread(fds[i], thread->tid);
		else
			perf_route_to_tracer(fds[i]);
	}
}

void stop_trigger_release(struct sampling *sampling, struct thread *thread)
{
	if (thread->trigger != &stop_trigger || !stop_thread_of(thread)->stops)
		return;
	calls_give_up(sampling, thread, INT64_MAX);
	set_stops(thread, false);
}

void stop_trigger_inherit(struct sampling *sampling, struct thread *thread,
			  const struct thread *creator)
{
	if (thread->trigger != &stop_trigger || creator->trigger != &stop_trigger ||
	    (!stop_thread_of(creator)->stops && stop_thread_of(creator)->began_blocking))
		return;
	set_stops(thread, true);
	calls_take_left_sites(sampling, thread);
}

static void note_blocking(struct thread *thread)
{
	struct proc_status status;

	if (procfs_status_of(thread->tid, &status) &&
	    (status.blocked_signals & (SIGNAL_BIT(STOP_SIGNAL) | SIGNAL_BIT(LIBRARY_SIGNAL))) ==
		    SIGNAL_BIT(STOP_SIGNAL))
		thread->process->obstacle = "a thread blocks the signal that would stop it";
}

/* A thread is stopped only once it has been seen running with the signal let through. */
static bool try_stops(struct sampling *sampling, struct thread *thread)
{
	struct stop_thread *state = stop_thread_of(thread);
	struct proc_stat stat;

	// The mask of a sleeper may be that of sigwait, and not the one that it wakes to.
	if (state->stops || thread->process->way != WAY_HELD || !thread_read_stat(thread, &stat) ||
	    stat.state != 'R')
		return state->stops;
	if (stat.blocked_signals & SIGNAL_BIT(STOP_SIGNAL)) {
		note_blocking(thread);
		return false;
	}

	set_stops(thread, true);
	calls_take_left_sites(sampling, thread);
	return true;
}

static void new_period(struct sampling *sampling, struct thread *thread)
{
	struct stop_thread *state = stop_thread_of(thread);
	int64_t period_ns = thread_period_ns(sampling, thread);

	state->ticks_on_period = 0;
	clocks_set_period(&state->clocks,
			  governor_random(&sampling->governor, period_ns / 2, period_ns * 3 / 2),
			  sampling->now_ns);
}

static void hurry(struct sampling *sampling, struct thread *thread)
{
	struct stop_thread *state = stop_thread_of(thread);

	state->ticks_on_period = UNSTOPPED_TICKS_PER_PERIOD;
	clocks_set_period(&state->clocks, AT_ONCE_NS, sampling->now_ns);
}

static struct amounts weigh(struct sampling *sampling, struct thread *thread, int64_t period_ns)
{
	struct stop_thread *state = stop_thread_of(thread);
	bool measures = sampling->now_ns - state->measured_ns > MEASURE_EVERY_NS &&
			thread_read_sched(thread);

	if (measures)
		state->measured_ns = sampling->now_ns;
	period_ns += state->carried_ns;
	state->carried_ns = 0;
	return sample_weigh(sampling, thread, period_ns,
			    measures ? thread->sched.cpu_ns : COUNT_UNKNOWN);
}

bool stop_trigger_take(struct sampling *sampling, struct thread *thread, int event_fd)
{
	struct stop_thread *state = stop_thread_of(thread);
	struct registers regs;

	if (thread->trigger != &stop_trigger)
		return false;
	struct site *site = sites_with_fd(&state->sites, event_fd);
	bool is_tick = event_fd == state->clocks.user_fd,
	     is_fault = event_fd == state->faults.user.fd;

	if (!site && !is_tick && !is_fault)
		return false;
	// A signal that has waited behind a mask says nothing about where the time went.
	if (!state->stops || !registers_get(thread->tid, &regs)) {
		hold_resume(&sampling->hold, thread->tid, 0);
		return true;
	}
	int64_t period_ns = state->clocks.period_ns;
	struct owed owed = site ? site_disarm(site) : (struct owed){ 0 };

	sample_copy_stopped(sampling, thread, &regs);
	if (is_tick && ++state->ticks_on_period >= STOPPED_TICKS_PER_PERIOD)
		new_period(sampling, thread);
	if (is_fault) {
		faults_drain(&state->faults);
		faults_after_trigger(&state->faults.user, &sampling->governor, sampling->now_ns,
				     true);
	}
	sampling->governor.held_ns += clock_monotonic_ns() - sampling->now_ns;
	hold_resume(&sampling->hold, thread->tid, 0);

	poll_note_stop(sampling, thread);
	if (is_tick)
		sample_send(sampling, thread, weigh(sampling, thread, period_ns), SAMPLE_CPU, 0);
	else if (is_fault)
		touch_send(sampling, thread, PERF_USER);
	else
		calls_pay(sampling, thread, owed);
	return true;
}

static void on_user_tick(struct sampling *sampling, struct thread *thread, struct amounts amounts)
{
	struct captured_registers registers =
		clocks_last_registers(&stop_thread_of(thread)->clocks);
	struct proc_stat stat;

	if (thread->process->way == WAY_BRIEF && thread_read_stat(thread, &stat)) {
		// It may be at the stop that its last tick asked for.
		bool is_running = stat.state == 'R' || stat.state == 't';

		if (is_running && ask_for_sample(sampling, thread, &stat, amounts))
			return;
		if (!is_running) {
			ask_send_missed(sampling, thread, amounts);
			return;
		}
	}
	sample_copy_at_tick(sampling, thread, registers);
	sample_send(sampling, thread, amounts, SAMPLE_CPU, 0);
}

static void on_clock_notice(struct sampling *sampling, struct thread *thread, enum perf_side side)
{
	struct stop_thread *state = stop_thread_of(thread);
	int64_t period_ns = clocks_tick_ns(&state->clocks, sampling->now_ns);

	if (try_stops(sampling, thread) && side == PERF_USER) {
		// The stop that is about to come takes over this tick's weight.
		state->carried_ns += period_ns;
		hurry(sampling, thread);
		return;
	}
	struct amounts amounts = weigh(sampling, thread, period_ns);

	if (++state->ticks_on_period >= UNSTOPPED_TICKS_PER_PERIOD)
		new_period(sampling, thread);
	if (side == PERF_USER) {
		on_user_tick(sampling, thread, amounts);
		return;
	}
	amounts.system_ns = amounts.user_ns;
	amounts.user_ns = 0;
	calls_on_tick(sampling, thread, amounts);
	if (faults_drain(&state->faults))
		faults_chase_run(&state->faults);
}

static void on_fault_notice(struct sampling *sampling, struct thread *thread, enum perf_side side)
{
	struct faults *faults = &stop_thread_of(thread)->faults;
	struct fault_trigger *trigger = side == PERF_USER ? &faults->user : &faults->kernel;

	faults_drain(faults);
	// Several notices queue up while the period is short, and the first takes it all.
	if (!trigger->owed_bytes)
		return;
	try_stops(sampling, thread);
	if (side == PERF_KERNEL) {
		calls_on_fault(sampling, thread);
	} else {
		sample_copy_running(sampling, thread, 0);
		touch_send_late(sampling, thread);
	}
	faults_after_trigger(trigger, &sampling->governor, sampling->now_ns, false);
}

static void on_notice(struct sampling *sampling, struct thread *thread, int fd)
{
	struct stop_thread *state = stop_thread_of(thread);

	if (fd == state->clocks.user_fd || fd == state->clocks.kernel_fd)
		on_clock_notice(sampling, thread,
				fd == state->clocks.user_fd ? PERF_USER : PERF_KERNEL);
	else
		on_fault_notice(sampling, thread,
				fd == state->faults.user.fd ? PERF_USER : PERF_KERNEL);
	watch_faults(sampling, thread);
}

static void on_running(struct sampling *sampling, struct thread *thread,
		       const struct proc_stat *stat)
{
	struct stop_thread *state = stop_thread_of(thread);

	// Our signal is stuck behind the thread's mask.
	if (stat && state->stops &&
	    stat->pending_signals & stat->blocked_signals & SIGNAL_BIT(STOP_SIGNAL)) {
		stop_trigger_release(sampling, thread);
		note_blocking(thread);
	}
	watch_faults(sampling, thread);
	if (faults_rest(&state->faults))
		touch_settle(sampling, thread, true);
	else
		faults_chase_run(&state->faults);
	faults_watch_storm(&state->faults, sampling->now_ns);
}

static void settle(struct sampling *sampling, struct thread *thread, enum settle_reason reason)
{
	struct faults *faults = &stop_thread_of(thread)->faults;

	if (reason == SETTLE_OVERDUE) {
		calls_give_up(sampling, thread, sampling->now_ns - SITE_PATIENCE_NS);
		return;
	}
	touch_settle(sampling, thread, reason == SETTLE_IF_CHEAP);
	if (reason == SETTLE_FOR_REST)
		faults_end_storm(faults);
	else
		faults_watch_storm(faults, sampling->now_ns);
}

const struct trigger_ops stop_trigger = {
	.has_clock = true,
	.start_process = start_process,
	.stop_process = stop_process,
	.start_thread = start_thread,
	.stop_thread = stop_thread,
	.on_notice = on_notice,
	.on_running = on_running,
	.settle = settle,
	.hurry = hurry,
};
