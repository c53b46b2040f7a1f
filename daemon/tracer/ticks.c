#include "daemon/tracer/ticks.h"

#include "daemon/tracer/heap.h"
#include "daemon/tracer/kernel.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/sample.h"
#include "daemon/tracer/target.h"
#include "daemon/tracer/touch.h"

#include <unistd.h>

/* A new period lengthens a stop, or costs a running thread two interrupts, so each serves a few. */
#define STOPPED_TICKS_PER_PERIOD 3
#define UNSTOPPED_TICKS_PER_PERIOD 8
#define AT_ONCE_NS (50 * NS_PER_US)
/* Between readings of the scheduler's count, a sample weighs its period. */
#define MEASURE_EVERY_NS (4 * NS_PER_MS)
#define MOST_CHARGED_AHEAD_NS (20 * NS_PER_MS)
#define MOST_OWED_SYSTEM_NS (30 * NS_PER_MS)

static void new_period(struct recording *rec, struct thread *thread)
{
	int64_t period_ns = governor_period_ns(&rec->governor);

	thread->ticks_on_period = 0;
	clocks_set_period(&thread->clocks,
			  governor_random(&rec->governor, period_ns / 2, period_ns * 3 / 2),
			  rec->now_ns);
}

/* Takes `cpu_ns` as charged, and adds the time spent waiting for a CPU since the last sample. */
static struct amounts charge(struct thread *thread, int64_t cpu_ns)
{
	struct amounts amounts = {
		.user_ns = (uint64_t)(cpu_ns + thread->extra_cpu_ns),
		.wait_ns = (uint64_t)(thread->sched.queued_ns - thread->charged_queued_ns),
	};

	thread->charged_cpu_ns += cpu_ns;
	thread->charged_queued_ns = thread->sched.queued_ns;
	thread->extra_cpu_ns = 0;
	return amounts;
}

/* Everything that the scheduler has counted, or is about to, and no sample has claimed. */
static struct amounts charge_measured(struct thread *thread, int64_t uncounted_ns)
{
	int64_t cpu_ns = thread->sched.cpu_ns + uncounted_ns;

	// Perf clocks also run while a hypervisor has the CPU, so their ticks can get ahead.
	thread->charged_cpu_ns = MIN(thread->charged_cpu_ns, cpu_ns + MOST_CHARGED_AHEAD_NS);
	return charge(thread, MAX(cpu_ns - thread->charged_cpu_ns, 0));
}

struct tick tick_from(struct thread *thread, int fd)
{
	struct site *site = sites_with_fd(&thread->sites, fd);

	if (fd == thread->clocks.user_fd)
		return (struct tick){ .cause = TICK_CLOCK };
	if (fd == thread->faults.user.fd)
		return (struct tick){ .cause = TICK_FAULT };
	return (struct tick){ .cause = site ? TICK_SITE : TICK_NONE, .site = site };
}

void tick_while_stopped(struct recording *rec, struct thread *thread, struct tick *tick,
			const struct registers *regs)
{
	sample_copy_stopped(rec, thread, regs);
	tick->period_ns = thread->clocks.period_ns;
	if (tick->cause == TICK_CLOCK && ++thread->ticks_on_period >= STOPPED_TICKS_PER_PERIOD)
		new_period(rec, thread);
	if (tick->cause == TICK_SITE)
		tick->owed = site_disarm(tick->site);
	if (tick->cause == TICK_FAULT) {
		faults_drain(&thread->faults);
		faults_after_trigger(&thread->faults.user, &rec->governor, rec->now_ns, true);
	}
}

void tick_after_stop(struct recording *rec, struct thread *thread, struct tick *tick)
{
	poll_note_running(rec, thread);
	thread->unpolled_stops++;
	if (tick->cause == TICK_FAULT) {
		touch_publish(rec, thread, PERF_USER);
		return;
	}
	if (tick->cause == TICK_SITE) {
		kernel_pay(rec, thread, tick->owed);
		return;
	}
	// A thread that has gone since is charged the period that it was given.
	bool measured = (tick->cause == TICK_TIMER ||
			 rec->now_ns - thread->measured_ns > MEASURE_EVERY_NS) &&
			thread_read_sched(thread);

	if (measured)
		thread->measured_ns = rec->now_ns;
	sample_publish(rec, thread,
		       measured ? charge_measured(thread, 0) : charge(thread, tick->period_ns),
		       SAMPLE_CPU, 0);
}

void tick_hurry(struct recording *rec, struct thread *thread)
{
	thread->ticks_on_period = UNSTOPPED_TICKS_PER_PERIOD;
	clocks_set_period(&thread->clocks, AT_ONCE_NS, rec->now_ns);
}

/* A thread is stopped only once it has been seen running with the signal let through. */
static bool try_stops(struct recording *rec, struct thread *thread)
{
	struct proc_stat stat;

	if (thread->stops || !thread->target->traced || rec->now_ns < thread->stoppable_after_ns ||
	    !thread_read_stat(thread, &stat) || stat.state != 'R')
		return false;
	thread->blocks = stat.blocked_signals & SIGNAL_BIT(STOP_SIGNAL);
	thread_set_stops(thread, !thread->blocks);
	return thread->stops;
}

static void on_clock_notice(struct recording *rec, struct thread *thread, enum perf_side side)
{
	int64_t tick_ns = clocks_tick_ns(&thread->clocks, rec->now_ns);

	if (side == PERF_USER && (thread->stops || try_stops(rec, thread))) {
		// The stop that is about to come takes over this tick's weight.
		thread->extra_cpu_ns += tick_ns;
		thread->charged_cpu_ns += tick_ns;
		tick_hurry(rec, thread);
		return;
	}
	struct amounts amounts = charge(thread, tick_ns);

	if (side == PERF_KERNEL) {
		amounts.system_ns = amounts.user_ns;
		amounts.user_ns = 0;
		try_stops(rec, thread);
		kernel_on_tick(rec, thread, amounts);
		if (faults_drain(&thread->faults))
			faults_chase_run(&thread->faults);
	} else {
		sample_copy_at_tick(rec, thread, clocks_last_registers(&thread->clocks));
		// Any other is stopped again from its next tick on.
		if (thread->blocks || !thread->target->traced)
			heap_on_unstopped_tick(rec, thread);
		sample_publish(rec, thread, amounts, SAMPLE_CPU, 0);
	}
	if (++thread->ticks_on_period >= UNSTOPPED_TICKS_PER_PERIOD)
		new_period(rec, thread);
}

static void on_fault_notice(struct recording *rec, struct thread *thread, enum perf_side side)
{
	faults_drain(&thread->faults);
	// One of several that queued up while the period was short.
	if (!(side == PERF_USER ? thread->faults.user : thread->faults.kernel).owed_bytes)
		return;
	if (side == PERF_KERNEL) {
		kernel_on_fault(rec, thread);
	} else {
		sample_copy_running(rec, thread, 0);
		touch_publish(rec, thread, PERF_USER);
	}
	faults_after_trigger(side == PERF_USER ? &thread->faults.user : &thread->faults.kernel,
			     &rec->governor, rec->now_ns, false);
	try_stops(rec, thread);
}

pid_t tick_on_notice(struct recording *rec, int fd)
{
	struct thread *thread = map_get(&rec->events, (uint64_t)fd);

	if (!thread)
		return 0;
	bool was_dormant = thread->dormant;

	if (fd == thread->clocks.switch_fd)
		thread->clocks.switch_armed = false;
	else if (fd == thread->clocks.user_fd || fd == thread->clocks.kernel_fd)
		on_clock_notice(rec, thread,
				fd == thread->clocks.user_fd ? PERF_USER : PERF_KERNEL);
	else
		on_fault_notice(rec, thread,
				fd == thread->faults.user.fd ? PERF_USER : PERF_KERNEL);
	poll_note_running(rec, thread);
	return was_dormant && thread->target->traced ? thread->tid : 0;
}

static int64_t scheduler_tick_ns(void)
{
	struct timespec step = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return step.tv_nsec;
}

/*
 * The scheduler adds to a running thread's count only at its own tick, or at a stop. Left at that,
 * the time of a call that is not stopped would go to the line after it.
 */
static int64_t estimate_uncounted_ns(const struct recording *rec, struct thread *thread)
{
	const struct proc_schedstat *sched = &thread->sched;
	bool unbroken = sched->slices == thread->unbroken_slices;
	struct proc_status status;

	if (!procfs_status_of(thread->tid, &status) || status.switches >= sched->slices)
		return 0;
	int64_t unexplained_ns = rec->now_ns - thread->measured_ns -
				 (sched->queued_ns - thread->charged_queued_ns) -
				 (sched->cpu_ns - thread->charged_cpu_ns);

	thread->unbroken_slices = sched->slices;
	return CLAMP(unexplained_ns, 0, scheduler_tick_ns()) / (unbroken ? 1 : 2);
}

void tick_on_timer(struct recording *rec, struct thread *thread, const struct proc_stat *stat)
{
	int64_t new_system_ns = (int64_t)(stat->system_ticks - thread->system_ticks) *
				(NS_PER_S / sysconf(_SC_CLK_TCK));

	thread->system_ticks = stat->system_ticks;
	thread->owed_system_ns = MIN(thread->owed_system_ns, MOST_OWED_SYSTEM_NS) + new_system_ns;
	if (thread->interrupted)
		return;
	// Frames that move are running bytecode. Those that do not may be in a system call, which a
	// stop could cut short; they are also the only ones that can have spent the system time.
	bool still = sample_copy_running(rec, thread, 0);

	if (!still && thread->target->traced) {
		thread->interrupted = ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0) == 0;
		thread->unbroken_slices = thread->sched.slices + 1;
		return;
	}
	struct amounts amounts = charge_measured(thread, estimate_uncounted_ns(rec, thread));

	thread->measured_ns = rec->now_ns;
	heap_on_unstopped_tick(rec, thread);
	if (still) {
		amounts.system_ns = MIN(amounts.user_ns, (uint64_t)thread->owed_system_ns);
		amounts.user_ns -= amounts.system_ns;
		thread->owed_system_ns -= (int64_t)amounts.system_ns;
	}
	// Where it sleeps, a thread that is "running" has mostly just woken and waits for a CPU.
	if (still && !thread->ran_through_poll && thread_has_slept_at(thread, sample_leaf(rec))) {
		thread->extra_cpu_ns += (int64_t)amounts.user_ns;
		amounts.user_ns = 0;
		sample_publish(rec, thread, amounts, amounts.system_ns ? SAMPLE_CPU : 0, 0);
		return;
	}
	sample_publish(rec, thread, amounts, SAMPLE_CPU, 0);
}
