#include "daemon/tracer/stops.h"

#include "common/base/io.h"
#include "daemon/tracer/family.h"
#include "daemon/tracer/heap.h"
#include "daemon/tracer/heap_log.h"
#include "daemon/tracer/heap_stops.h"
#include "daemon/tracer/image.h"
#include "daemon/tracer/pause.h"
#include "daemon/tracer/poll.h"
#include "daemon/tracer/ticks.h"

#include <sys/wait.h>

/* After this many in a row, the timers and sockets get a turn. */
#define STOPS_PER_TURN 64
#define KEEP_UP_EVERY_NS NS_PER_MS
#define FEW_THREADS 4
/* A sweep costs more with each thread, and is only a second line of defence. */
#define SWEEP_PAUSE_PER_THREAD_NS (250 * NS_PER_US)
#define SHORTEST_SWEEP_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_SWEEP_PAUSE_NS (150 * NS_PER_MS)
#define CALM_AFTER_NS (100 * NS_PER_MS)
#define WIND_DOWN_STEPS 100
#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

enum stop_kind {
	STOP_NONE,
	STOP_FOR_SIGNAL, /* a signal is about to be delivered: ours or the target's */
	STOP_JOB_CONTROL,
	STOP_TRAP, /* a new thread, the end of a job-control stop, or the timer's interrupt */
	STOP_CALL,
	STOP_BIRTH,
	STOP_EXEC,
	STOP_EXITING,
	STOP_GONE,
};

struct stop {
	enum stop_kind kind;
	pid_t tid;
	int signal, event;
	int wait_status;       /* for STOP_GONE */
	struct thread *thread; /* NULL for one that is traced but not sampled */
};

static enum stop_kind kind_of(int signal, int event)
{
	switch (event) {
	case 0:
		return signal == (SIGTRAP | 0x80) ? STOP_CALL : STOP_FOR_SIGNAL;
	case PTRACE_EVENT_STOP:
		return signal == SIGTRAP ? STOP_TRAP : STOP_JOB_CONTROL;
	case PTRACE_EVENT_EXEC:
		return STOP_EXEC;
	case PTRACE_EVENT_EXIT:
		return STOP_EXITING;
	default:
		return STOP_BIRTH;
	}
}

static struct stop peek(const struct recording *rec, pid_t tid)
{
	siginfo_t info = { 0 };

	if (waitid(tid ? P_PID : P_ALL, (id_t)tid, &info,
		   WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0 ||
	    !info.si_pid)
		return (struct stop){ .kind = STOP_NONE };
	struct stop stop = { .kind = STOP_GONE,
			     .tid = info.si_pid,
			     .signal = info.si_status & 0xff,
			     .event = info.si_status >> 8,
			     .thread = map_get(&rec->threads, (uint64_t)info.si_pid) };

	if (info.si_code == CLD_TRAPPED)
		stop.kind = kind_of(stop.signal, stop.event);
	stop.wait_status = info.si_code == CLD_EXITED ? W_EXITCODE(stop.signal, 0) : stop.signal;
	return stop;
}

static void release(struct recording *rec, const struct stop *stop, enum __ptrace_request how,
		    int signal)
{
	// This fails for a thread that has just been killed. Should the kernel ever keep on
	// refusing, the way to free the thread is to exit.
	rec->failed_releases =
		ptrace(how, stop->tid, 0, (long)signal) < 0 ? rec->failed_releases + 1 : 0;
	rec->failed |= rec->failed_releases > RECORDING_MAX_THREADS;
}

static void resume(struct recording *rec, const struct stop *stop, int signal)
{
	bool follow_call = restart_is_active(&rec->restarts, stop->tid);

	release(rec, stop, follow_call ? PTRACE_SYSCALL : PTRACE_CONT, signal);
}

static void restart(struct recording *rec, const struct stop *stop, const struct registers *regs)
{
	struct thread *thread = stop->thread;

	// With the tracer about to go, nobody would put the changed arguments right.
	if (rec->ending && registers_result(regs) > 0)
		return;
	// If it has run only once since it was seen asleep, that was this same sleep.
	bool same_sleep = thread && thread->resting_slices != NOT_RESTING &&
			  thread_read_sched(thread) &&
			  thread->sched.slices == thread->resting_slices + 1;

	restart_call(&rec->restarts, stop->tid, regs, same_sleep ? thread->asleep_ns : rec->now_ns,
		     rec->now_ns);
}

static void take_sample(struct recording *rec, const struct stop *stop, struct tick tick)
{
	struct registers regs;
	bool has_registers = registers_get(stop->tid, &regs);

	if (has_registers && restart_applies(stop->tid, &regs))
		restart(rec, stop, &regs);
	// A signal that waited behind a mask says nothing about where the time went.
	if (!has_registers || (tick.cause != TICK_TIMER && !stop->thread->stops)) {
		resume(rec, stop, 0);
		return;
	}
	tick_while_stopped(rec, stop->thread, &tick, &regs);
	if (tick.cause == TICK_CLOCK || tick.cause == TICK_TIMER)
		heap_on_tick(rec, stop->thread);
	heap_try_to_boot(rec, stop->thread);
	rec->governor.held_ns += clock_monotonic_ns() - rec->now_ns;
	if (!pause_keep(rec, stop->thread, &regs))
		resume(rec, stop, 0);
	tick_after_stop(rec, stop->thread, &tick);
}

static bool is_ignored(pid_t tid, int signal)
{
	struct proc_status status;

	return procfs_status_of(tid, &status) &&
	       (status.ignored_signals | (IGNORED_BY_DEFAULT & ~status.caught_signals)) &
		       SIGNAL_BIT(signal);
}

static bool is_caught(pid_t tid, int signal)
{
	struct proc_status status;

	return procfs_status_of(tid, &status) && status.caught_signals & SIGNAL_BIT(signal);
}

static void pass_signal(struct recording *rec, const struct stop *stop)
{
	struct registers regs;

	rec->turn_is_fixed = true;
	if (heap_rescue(stop->thread, stop->signal)) {
		resume(rec, stop, 0);
		return;
	}
	if (registers_get(stop->tid, &regs) && restart_applies(stop->tid, &regs) &&
	    is_ignored(stop->tid, stop->signal))
		restart(rec, stop, &regs);
	else if (MACHINE_FORGETS_CALLS && is_caught(stop->tid, stop->signal))
		restart_before_handler(&rec->restarts, stop->tid);
	else if (!restart_is_active(&rec->restarts, stop->tid) ||
		 !is_ignored(stop->tid, stop->signal))
		restart_cancel(&rec->restarts, stop->tid);
	resume(rec, stop, stop->signal);
}

/* Takes the sample if the thread is stopped by one of our events; needs no wait status. */
static bool try_sample(struct recording *rec, pid_t tid, struct thread *thread)
{
	struct stop stop = { .tid = tid, .thread = thread };
	struct heap_stop for_heap;
	siginfo_t info;

	if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) < 0 || info.si_signo != STOP_SIGNAL)
		return false;
	if (heap_while_stopped(rec, tid, thread, &info, &for_heap)) {
		resume(rec, &stop, 0);
		heap_after_stop(rec, thread, for_heap);
		return true;
	}
	if (!thread || info.si_code != POLL_IN)
		return false;
	struct tick tick = tick_from(thread, info.si_fd);

	if (tick.cause == TICK_NONE)
		return false;
	thread->listening = false;
	take_sample(rec, &stop, tick);
	return true;
}

static void on_signal(struct recording *rec, const struct stop *stop)
{
	if (stop->signal != STOP_SIGNAL || !try_sample(rec, stop->tid, stop->thread))
		pass_signal(rec, stop);
}

static void on_birth(struct recording *rec, const struct stop *stop)
{
	struct proc_status status;
	unsigned long id = 0;

	ptrace(PTRACE_GETEVENTMSG, stop->tid, 0, &id);
	struct birth birth = { .id = (pid_t)id, .is_vfork = stop->event == PTRACE_EVENT_VFORK };

	if (stop->thread) {
		birth.parent_pid = stop->thread->target->pid;
		birth.parent_blocks = stop->thread->blocks;
	} else if (procfs_status_of(stop->tid, &status)) {
		birth.parent_pid = status.tgid;
	}
	resume(rec, stop, 0);
	if (birth.id > 0)
		vec_push(&rec->births, birth);
}

static void on_exec(struct recording *rec, const struct stop *stop)
{
	// Whichever thread called exec, it has the process's id by now.
	struct target *target = map_get(&rec->targets, (uint64_t)stop->tid);
	siginfo_t info;

	// The kernel refuses requests to a thread that has changed its id until this is collected.
	waitid(P_PID, (id_t)stop->tid, &info, WSTOPPED | WNOHANG | __WALL);
	release(rec, stop, PTRACE_DETACH, 0);
	restart_cancel(&rec->restarts, stop->tid);
	if (target)
		target_on_exec(rec, target);
}

static void on_exiting(struct recording *rec, const struct stop *stop)
{
	struct thread *thread = stop->thread;
	struct proc_status status;

	if (thread)
		heap_drain(rec, thread->target);
	// The last chance to learn how high the memory went.
	if (thread && (thread->tid == thread->target->pid || thread->target->threads.len == 1))
		image_record_memory(thread->target, &status);
	release(rec, stop, PTRACE_CONT, 0);
	if (thread) {
		poll_charge_dormant(rec, thread);
		thread_remove(rec, thread);
	}
}

static void on_gone(struct recording *rec, const struct stop *stop)
{
	struct target *target = map_get(&rec->targets, (uint64_t)stop->tid);
	siginfo_t info;

	restart_cancel(&rec->restarts, stop->tid);
	// Only once it is collected here does the real parent hear of it.
	waitid(P_PID, (id_t)stop->tid, &info, WEXITED | WNOHANG | __WALL);
	if (stop->thread)
		thread_remove(rec, stop->thread);
	if (target)
		target_on_exit(rec, target, stop->wait_status);
	// A main thread that exited before the attach could not be seized, and reports nothing.
	else if (!rec->threads.len)
		MAP_EACH(slot, &rec->targets)
			target_look_after(rec, slot->value, 0);
}

static void dispatch(struct recording *rec, const struct stop *stop)
{
	struct thread *thread = stop->thread;
	// Any stop takes the place of one that the timer asked for.
	bool interrupted = thread && thread->interrupted;

	if (thread) {
		thread->listening = stop->kind == STOP_JOB_CONTROL;
		thread->interrupted = false;
	}
	rec->turn_is_fixed |=
		stop->kind != STOP_NONE && stop->kind != STOP_FOR_SIGNAL && !interrupted;
	if (stop->kind != STOP_NONE && (stop->kind != STOP_FOR_SIGNAL || !thread))
		rec->eventful_ns = rec->now_ns;
	switch (stop->kind) {
	case STOP_FOR_SIGNAL:
		on_signal(rec, stop);
		break;
	case STOP_JOB_CONTROL:
		// It stays stopped, and SIGCONT wakes it as if it were not traced.
		release(rec, stop, PTRACE_LISTEN, 0);
		break;
	case STOP_TRAP:
		if (interrupted)
			take_sample(rec, stop, (struct tick){ .cause = TICK_TIMER });
		else if (!thread && family_must_let_go(rec, stop->tid))
			release(rec, stop, PTRACE_DETACH, 0);
		else
			resume(rec, stop, 0);
		break;
	case STOP_CALL:
		restart_on_call_stop(&rec->restarts, stop->tid);
		resume(rec, stop, 0);
		break;
	case STOP_BIRTH:
		on_birth(rec, stop);
		break;
	case STOP_EXEC:
		on_exec(rec, stop);
		break;
	case STOP_EXITING:
		on_exiting(rec, stop);
		break;
	case STOP_GONE:
		on_gone(rec, stop);
		break;
	case STOP_NONE:
		break;
	}
}

static void note_served(struct recording *rec)
{
	rec->served_ns = rec->now_ns = clock_monotonic_ns();
	pause_end_due(rec, rec->now_ns);
	watchdog_feed(&rec->watchdog, rec->now_ns);
}

/*
 * Waiting for any thread makes the kernel go through them all. Mostly it is enough to ask the few
 * that are awake: a dormant one that stops has left its CPU, which raises a notice.
 */
static bool others_run_on(const struct recording *rec, pid_t first)
{
	int64_t pause_ns = CLAMP((int64_t)rec->threads.len * SWEEP_PAUSE_PER_THREAD_NS,
				 SHORTEST_SWEEP_PAUSE_NS, LONGEST_SWEEP_PAUSE_NS);

	if (rec->awake.len > FEW_THREADS || rec->clockless_threads || rec->pauses.len ||
	    rec->now_ns - rec->swept_ns > pause_ns ||
	    rec->now_ns - rec->eventful_ns < CALM_AFTER_NS)
		return false;
	VEC_EACH(thread, &rec->awake)
		if ((*thread)->tid != first && peek(rec, (*thread)->tid).kind != STOP_NONE)
			return false;
	return true;
}

static void sweep(struct recording *rec)
{
	struct stop stop;
	size_t served = 0;

	for (; served < STOPS_PER_TURN && (stop = peek(rec, 0)).kind != STOP_NONE; served++) {
		rec->now_ns = clock_monotonic_ns();
		dispatch(rec, &stop);
	}
	rec->swept_ns = rec->now_ns;
	if (served == STOPS_PER_TURN) {
		rec->eventful_ns = rec->now_ns;
		kill(getpid(), SIGCHLD);
	}
}

void stops_serve(struct recording *rec, pid_t first)
{
	struct stop stop = { .kind = STOP_NONE };

	if (first > 0 && !try_sample(rec, first, map_get(&rec->threads, (uint64_t)first)))
		stop = peek(rec, first);

	dispatch(rec, &stop);
	// SIGCHLD does not queue, so others may have stopped unannounced.
	if (first <= 0 || !others_run_on(rec, first))
		sweep(rec);
	note_served(rec);
	family_adopt_births(rec);
}

/* An exec or a process's end has to wait for stops_serve, and so has whatever is behind it. */
static void serve_threads(struct recording *rec)
{
	rec->served_ns = rec->now_ns;
	for (size_t served = 0; served < STOPS_PER_TURN; served++) {
		struct stop stop = peek(rec, 0);

		if (stop.kind == STOP_NONE)
			break;
		if ((stop.kind == STOP_EXEC || stop.kind == STOP_GONE) &&
		    map_get(&rec->targets, (uint64_t)stop.tid))
			return;
		dispatch(rec, &stop);
	}
	note_served(rec);
}

void stops_keep_up(struct recording *rec)
{
	rec->now_ns = clock_monotonic_ns();
	if (rec->now_ns - MAX(rec->served_ns, rec->woke_ns) > KEEP_UP_EVERY_NS)
		serve_threads(rec);
}

static bool awaits_our_stop(struct thread *thread)
{
	struct proc_stat stat;

	return thread_read_stat(thread, &stat) &&
	       (thread->interrupted || (stat.state == 't' && !thread->listening) ||
		stat.pending_signals & ~stat.blocked_signals & SIGNAL_BIT(STOP_SIGNAL));
}

void stops_wind_down(struct recording *rec)
{
	rec->ending = true;
	MAP_EACH(slot, &rec->threads)
		thread_set_stops(slot->value, false);
	for (size_t step = 0; step < WIND_DOWN_STEPS; step++) {
		bool waiting = restarts_interrupt_transfers(&rec->restarts);

		usleep(500);
		serve_threads(rec);
		VEC_EACH(thread, &rec->awake)
			waiting =
				waiting || ((*thread)->target->traced && awaits_our_stop(*thread));
		if (!waiting)
			break;
	}
	serve_threads(rec);
}
