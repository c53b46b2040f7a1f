#include "daemon/ptrace/hold.h"

#include "common/base/io.h"
#include "daemon/ptrace/restart.h"
#include "daemon/sys/kernel.h"
#include "daemon/sys/perf.h"
#include "daemon/sys/procfs.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>

/* How long an asked thread runs before its clock stops it. */
#define STOP_AFTER_NS (30 * NS_PER_US)
#define CHECK_EVERY_NS (300 * NS_PER_US)
/* A thread that has run for this long without stopping is in the kernel, or blocks the signal. */
#define MOST_CPU_NS (500 * NS_PER_US)
/* One that waits for a CPU is in no call that a signal could fail, so it may take longer. */
#define MOST_QUEUED_NS (100 * NS_PER_MS)
#define LET_GO_PATIENCE_NS (50 * NS_PER_MS)
/* Only a thread that is not seized yet can make one that the next pass must catch. */
#define MOST_PASSES 32

struct tracee {
	pid_t tid;
	unsigned purposes;
	int clock_fd, breakpoint_fd; /* -1 until they are needed */
	uint64_t breakpoint;	     /* its address while it is set */
	bool clock_runs, interrupted;
	bool seized; /* for this request, as against by a lasting hold */
	bool kept, busy;
	int64_t asked_ns;
	uint64_t cpu_at_check_ns; /* the clock's count at the first check of this request; or 0 */
};

bool hold_init(struct hold *hold, bool may_use_clocks, struct error *err)
{
	*hold = (struct hold){ .has_clocks = may_use_clocks && kernel_allows_perf_clock(false) };
	return watchdog_init(&hold->watchdog, err);
}

bool hold_is_allowed(struct error *err)
{
	return ptrace(PTRACE_CONT, 0, 0, 0) == 0 || errno == ESRCH ||
	       fail_errno(err, "ptrace is refused here");
}

/* A thread that an earlier one has just made is seized already, and one that has ended cannot be.
 */
static bool has_other_tracer(pid_t tid)
{
	struct proc_status status;

	return procfs_status_of(tid, &status) && status.tracer_pid && status.tracer_pid != gettid();
}

bool hold_begin_lasting(struct hold *hold, pid_t pid, int dir, struct error *err)
{
	// Never PTRACE_O_EXITKILL: the death of the tracer must set its threads free.
	const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
	struct map tried = { 0 };
	pid_vec tids = { 0 };
	bool is_whole = true;

	error_set(err, ERR_NOT_FOUND, "it has no thread left");
	for (size_t pass = 0, seized = 1; seized && pass < MOST_PASSES; pass++) {
		tids.len = seized = 0;
		if (!procfs_list(dir, "task", &tids, NULL))
			break;
		watchdog_feed(&hold->watchdog, clock_monotonic_ns());
		VEC_EACH(tid, &tids) {
			if (map_get(&tried, (uint64_t)*tid))
				continue;
			map_put(&tried, (uint64_t)*tid, hold);
			if (ptrace(PTRACE_SEIZE, *tid, 0, options) == 0) {
				seized++;
				continue;
			}
			error_set_errno(err, "ptrace is refused");
			is_whole &= !has_other_tracer(*tid);
		}
		hold->lasting_pid = seized ? pid : hold->lasting_pid;
	}
	map_deinit(&tried);
	vec_deinit(&tids);
	if (!is_whole)
		hold_end(hold, clock_monotonic_ns());
	return hold->lasting_pid && is_whole;
}

static struct tracee *tracee_for(struct hold *hold, pid_t tid)
{
	struct tracee *tracee = map_get(&hold->tracees, (uint64_t)tid);

	if (!tracee) {
		tracee = xmemdup(&(struct tracee){ tid, .clock_fd = -1, .breakpoint_fd = -1 },
				 sizeof(*tracee));
		map_put(&hold->tracees, (uint64_t)tid, tracee);
	}
	return tracee;
}

/* Brings the list of busy ones into line with a change to this one. */
static void update_busy(struct hold *hold, struct tracee *tracee)
{
	bool busy = tracee->seized || tracee->purposes || tracee->kept;

	if (busy && !tracee->busy)
		vec_push(&hold->busy, tracee);
	for (size_t i = 0; !busy && tracee->busy && i < hold->busy.len; i++)
		if (hold->busy.items[i] == tracee)
			vec_swap_remove(&hold->busy, i);
	tracee->busy = busy;
}

static void disarm(struct tracee *tracee)
{
	if (tracee->clock_runs)
		perf_disable(tracee->clock_fd);
	if (tracee->breakpoint)
		perf_disable(tracee->breakpoint_fd);
	tracee->clock_runs = false;
	tracee->breakpoint = 0;
}

static bool open_clock(struct tracee *tracee)
{
	struct perf_request request = { PERF_COUNT_SW_TASK_CLOCK, PERF_USER,
					.period = STOP_AFTER_NS, .disabled = true };

	if (tracee->clock_fd < 0 && (tracee->clock_fd = perf_open(tracee->tid, request)) >= 0)
		perf_route_to_thread(tracee->clock_fd, tracee->tid);
	return tracee->clock_fd >= 0;
}

static bool arm(struct hold *hold, struct tracee *tracee, int64_t now_ns)
{
	if (hold->has_clocks && !open_clock(tracee))
		return false;
	watchdog_feed(&hold->watchdog, now_ns);
	if (!hold->lasting_pid && !tracee->seized &&
	    !(tracee->seized = ptrace(PTRACE_SEIZE, tracee->tid, 0, 0) == 0))
		return false;
	if (tracee->clock_runs || tracee->interrupted)
		return true;
	if (hold->has_clocks)
		perf_enable(tracee->clock_fd);
	else
		ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
	tracee->clock_runs = hold->has_clocks;
	tracee->interrupted = !hold->has_clocks;
	tracee->asked_ns = now_ns;
	tracee->cpu_at_check_ns = 0;
	if (!hold->check_ns)
		hold->check_ns = now_ns + CHECK_EVERY_NS;
	return true;
}

bool hold_ask(struct hold *hold, pid_t tid, enum stop_purpose purpose, int64_t now_ns)
{
	struct tracee *tracee = tracee_for(hold, tid);

	if (tracee->kept || hold->ends_lasting || !arm(hold, tracee, now_ns))
		return false;
	tracee->purposes |= purpose;
	update_busy(hold, tracee);
	return true;
}

bool hold_ask_at(struct hold *hold, pid_t tid, enum stop_purpose purpose, uint64_t address)
{
	if (!hold->lasting_pid || hold->ends_lasting)
		return false;
	struct tracee *tracee = tracee_for(hold, tid);

	if (tracee->breakpoint_fd < 0 &&
	    (tracee->breakpoint_fd = perf_open_breakpoint(tid, address)) >= 0)
		perf_route_to_thread(tracee->breakpoint_fd, tid);
	if (tracee->breakpoint != address && !perf_move_breakpoint(tracee->breakpoint_fd, address))
		return false;
	tracee->breakpoint = address;
	tracee->purposes |= purpose;
	update_busy(hold, tracee);
	return true;
}

static void drop_purposes(struct hold *hold, struct tracee *tracee, unsigned purposes,
			  int64_t now_ns)
{
	tracee->purposes &= ~purposes;
	if (tracee->purposes)
		return;
	disarm(tracee);
	if (tracee->seized && !tracee->kept && !hold->let_go_ns)
		hold->let_go_ns = now_ns;
	update_busy(hold, tracee);
}

/* Tells the owner that the stop will not come. */
static void give_up(struct hold *hold, struct tracee *tracee, int64_t now_ns)
{
	if (tracee->purposes)
		vec_push(&hold->missed,
			 (struct stop){ STOP_MISSED, tracee->tid, .purposes = tracee->purposes });
	drop_purposes(hold, tracee, tracee->purposes, now_ns);
}

void hold_withdraw(struct hold *hold, enum stop_purpose purpose, int64_t now_ns)
{
	// Backwards, since one that leaves the list is replaced by the last.
	for (size_t i = hold->busy.len; i-- > 0;)
		drop_purposes(hold, hold->busy.items[i], purpose, now_ns);
}

void hold_end(struct hold *hold, int64_t now_ns)
{
	for (size_t i = hold->busy.len; i-- > 0;)
		give_up(hold, hold->busy.items[i], now_ns);
	hold->ends_lasting = hold->lasting_pid;
	if (hold->lasting_pid && !hold->let_go_ns)
		hold->let_go_ns = now_ns;
}

void hold_forget(struct hold *hold, pid_t tid, int64_t now_ns)
{
	struct tracee *tracee = map_remove(&hold->tracees, (uint64_t)tid);

	if (!tracee)
		return;
	tracee->kept = false;
	drop_purposes(hold, tracee, tracee->purposes, now_ns);
	tracee->seized = false;
	update_busy(hold, tracee);
	fd_release(&tracee->clock_fd);
	fd_release(&tracee->breakpoint_fd);
	free(tracee);
}

void hold_resume(struct hold *hold, pid_t tid, int signal)
{
	struct tracee *tracee = map_get(&hold->tracees, (uint64_t)tid);
	bool stays = hold->lasting_pid || (tracee && tracee->purposes);
	// This fails for a thread that has just been killed. Its end is reported next.
	bool resumed = ptrace(stays ? PTRACE_CONT : PTRACE_DETACH, tid, 0, (long)signal) == 0;

	if (!tracee)
		return;
	tracee->kept = false;
	tracee->seized &= stays || !resumed;
	if (tracee->seized && !tracee->purposes && !hold->let_go_ns)
		hold->let_go_ns = clock_monotonic_ns();
	update_busy(hold, tracee);
}

void hold_keep(struct hold *hold, const struct stop *stop)
{
	struct tracee *tracee = tracee_for(hold, stop->tid);

	// The signal that this drops is our own.
	stop_collect(stop);
	tracee->kept = true;
	update_busy(hold, tracee);
}

static bool was_asked_for(const struct tracee *tracee, const struct stop *stop)
{
	if (stop->kind == STOP_TRAP)
		return tracee->interrupted;
	return stop->kind == STOP_EVENT &&
	       (stop->event_fd == tracee->clock_fd || stop->event_fd == tracee->breakpoint_fd);
}

/* Something else has come to a thread that is seized for a while, so it is let go here. */
static void step_aside(struct hold *hold, struct tracee *tracee, const struct stop *stop)
{
	bool is_signal = stop->kind == STOP_SIGNAL_COMING || stop->kind == STOP_EVENT;
	int64_t let_go_ns = hold->let_go_ns;

	if (tracee) {
		give_up(hold, tracee, clock_monotonic_ns());
		tracee->interrupted = false;
		tracee->seized &= stop->kind != STOP_GONE;
		tracee->kept = false;
		update_busy(hold, tracee);
	}
	hold->let_go_ns = let_go_ns;
	// The kernel refuses requests to a thread that exec has given a new id until this is
	// collected.
	if (!is_signal)
		stop_collect(stop);
	if (stop->kind == STOP_TRAP || (is_signal && stop_signal_is_ignored(stop)))
		restart_if_interrupted(stop->tid, 0);
	if (stop->kind != STOP_GONE)
		hold_resume(hold, stop->tid, is_signal ? stop->signal : 0);
}

/* False if the stop has been dealt with here. */
static bool is_for_owner(struct hold *hold, struct stop *stop)
{
	struct tracee *tracee = map_get(&hold->tracees, (uint64_t)stop->tid);

	if (!tracee || !was_asked_for(tracee, stop)) {
		if (!hold->lasting_pid)
			step_aside(hold, tracee, stop);
		return hold->lasting_pid;
	}
	if (tracee->interrupted)
		restart_if_interrupted(stop->tid, 0);
	*stop = (struct stop){ STOP_EVENT, stop->tid, .event_fd = -1,
			       .purposes = tracee->purposes };
	disarm(tracee);
	tracee->interrupted = false;
	tracee->purposes = 0;
	if (!stop->purposes)
		hold_resume(hold, stop->tid, 0);
	return stop->purposes;
}

bool hold_next(struct hold *hold, pid_t first, struct stop *out)
{
	const struct tracee *named = map_get(&hold->tracees, (uint64_t)first);

	if (named && named->kept)
		first = 0;
	for (size_t tries = 0; tries <= hold->busy.len + 1 &&
			       (hold->lasting_pid || hold->busy.len || hold->let_go_ns);
	     tries++, first = 0) {
		*out = stop_peek(first);
		if (out->kind == STOP_NONE && !first)
			break;
		if (out->kind != STOP_NONE && is_for_owner(hold, out))
			return true;
	}
	if (!hold->missed.len)
		return false;
	*out = hold->missed.items[--hold->missed.len];
	return true;
}

void hold_keep_up(struct hold *hold)
{
	if (hold->lasting_pid || (!hold->busy.len && !hold->let_go_ns)) {
		if (!hold->lasting_pid)
			watchdog_stop(&hold->watchdog);
		return;
	}
	for (size_t left = hold->busy.len + 1; left > 0; left--) {
		struct stop stop = stop_peek(0);

		if (stop.kind == STOP_NONE)
			break;
		if (!is_for_owner(hold, &stop))
			continue;
		vec_push(&hold->missed,
			 (struct stop){ STOP_MISSED, stop.tid, .purposes = stop.purposes });
		hold_resume(hold, stop.tid, 0);
	}
	watchdog_feed(&hold->watchdog, clock_monotonic_ns());
}

bool hold_has(const struct hold *hold, pid_t pid, pid_t tid)
{
	const struct tracee *tracee = map_get(&hold->tracees, (uint64_t)tid);

	return hold->lasting_pid == pid || (tracee && tracee->seized);
}

static bool may_yet_stop(struct tracee *tracee, int64_t now_ns)
{
	struct proc_stat stat;

	if (!procfs_stat_of(tracee->tid, &stat) || now_ns - tracee->asked_ns > MOST_QUEUED_NS)
		return false;
	if (stat.state != 'R' || !tracee->clock_runs)
		return stat.state == 't' || tracee->interrupted;
	uint64_t cpu_ns = perf_count(tracee->clock_fd) + 1;

	if (!tracee->cpu_at_check_ns)
		tracee->cpu_at_check_ns = cpu_ns;
	return cpu_ns - tracee->cpu_at_check_ns < MOST_CPU_NS;
}

static bool is_on_the_clock(const struct tracee *tracee)
{
	return tracee->purposes && !(tracee->purposes & STOP_FOR_PAUSE) &&
	       (tracee->clock_runs || tracee->interrupted);
}

void hold_step(struct hold *hold, int64_t now_ns)
{
	bool checks = hold->check_ns && now_ns >= hold->check_ns, waits = false;

	if (hold->lasting_pid || hold->busy.len || hold->let_go_ns)
		watchdog_feed(&hold->watchdog, now_ns);
	else
		watchdog_stop(&hold->watchdog);
	for (size_t i = hold->busy.len; i-- > 0;) {
		struct tracee *tracee = hold->busy.items[i];

		if (checks && is_on_the_clock(tracee) && !may_yet_stop(tracee, now_ns))
			give_up(hold, tracee, now_ns);
		waits |= is_on_the_clock(tracee);
	}
	if (checks || !waits || !hold->check_ns)
		hold->check_ns = waits ? now_ns + CHECK_EVERY_NS : 0;
}

int64_t hold_due_ns(const struct hold *hold)
{
	int64_t due_ns = watchdog_due_ns(&hold->watchdog);

	if (hold->missed.len)
		return 0;
	if (hold->let_go_ns)
		due_ns = MIN(due_ns, clock_monotonic_ns() + CHECK_EVERY_NS);
	return hold->check_ns ? MIN(due_ns, hold->check_ns) : due_ns;
}

static bool has_signal_on_the_way(pid_t tid)
{
	struct proc_status status;

	return procfs_status_of(tid, &status) && status.pending_signals & ~status.blocked_signals;
}

bool hold_must_let_go(struct hold *hold, int64_t now_ns)
{
	if (!hold->let_go_ns)
		return false;
	bool early = now_ns - hold->let_go_ns < LET_GO_PATIENCE_NS;

	// A signal that has woken a traced thread fails its call for good unless its stop is
	// served.
	VEC_EACH(it, &hold->busy)
		if ((*it)->kept || (early && (*it)->seized && has_signal_on_the_way((*it)->tid)))
			return false;
	if (early && hold->lasting_pid && has_signal_on_the_way(hold->lasting_pid))
		return false;
	return !early || stop_peek(0).kind == STOP_NONE;
}

struct tracing_thread {
	bool (*loop)(void *context);
	void *context;
	struct hold *hold;
	pid_t tid;
	bool goes_on;
};

static void *trace(void *argument)
{
	struct tracing_thread *thread = argument;
	struct hold *hold = thread->hold;
	int64_t now_ns = clock_monotonic_ns();

	thread->tid = gettid();
	// The last thread's exit also let go of those that were still to stop.
	for (size_t i = hold->busy.len; i-- > 0;)
		if (!arm(hold, hold->busy.items[i], now_ns))
			give_up(hold, hold->busy.items[i], now_ns);
	thread->goes_on = thread->loop(thread->context);
	VEC_EACH(it, &hold->busy)
		disarm(*it);
	return NULL;
}

void hold_run(struct hold *hold, bool (*loop)(void *context), void *context)
{
	for (struct tracing_thread thread = { loop, context, hold, .goes_on = true };
	     thread.goes_on;) {
		pthread_t handle;

		if (pthread_create(&handle, NULL, trace, &thread) != 0)
			abort();
		pthread_join(handle, NULL);
		// The join returns early in the thread's exit, before the kernel lets go.
		while (tgkill(getpid(), thread.tid, 0) == 0)
			sched_yield();
		watchdog_stop(&hold->watchdog);
		hold->lasting_pid = 0;
		hold->let_go_ns = 0;
		hold->ends_lasting = false;
		for (size_t i = hold->busy.len; i-- > 0;) {
			struct tracee *tracee = hold->busy.items[i];

			tracee->seized = tracee->interrupted = tracee->kept = false;
			update_busy(hold, tracee);
		}
	}
}
