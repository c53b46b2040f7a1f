#include "daemon/collect/stops.h"

#include "daemon/collect/deaths.h"
#include "daemon/collect/heaps.h"
#include "daemon/collect/memory.h"
#include "daemon/collect/model/ask.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/model/sample.h"
#include "daemon/collect/stop/trigger.h"
#include "daemon/collect/threads.h"
#include "daemon/ptrace/restart.h"

#include <fcntl.h>
#include <stdio.h>

/* After this many in a row, the timers and sockets get a turn. */
#define STOPS_PER_TURN 64

static struct amounts take_owed(struct thread *thread)
{
	struct amounts owed = thread->owed;

	thread->owed = (struct amounts){ 0 };
	return owed;
}

static void on_asked(struct sampling *sampling, struct pauses *pauses, const struct stop *stop,
		     struct thread *thread)
{
	struct registers regs;
	// A brief stop can come just after an exec, in memory that the reader has no right to see.
	bool has_image = thread && remote_file_alive(thread->process->target.mem_fd);
	bool samples =
		has_image && stop->purposes & STOP_FOR_SAMPLE && registers_get(stop->tid, &regs);

	if (samples)
		sample_copy_stopped(sampling, thread, &regs);
	if (has_image && stop->purposes & STOP_FOR_HEAP)
		heaps_on_stop(sampling, thread);
	sampling->governor.held_ns += clock_monotonic_ns() - sampling->now_ns;
	if (!has_image || !pauses_keep(pauses, stop, sampling->now_ns))
		hold_resume(&sampling->hold, stop->tid, 0);
	if (thread)
		poll_note_stop(sampling, thread);
	if (samples)
		sample_send(sampling, thread, take_owed(thread), SAMPLE_CPU, 0);
}

static void pass_on_signal(struct members *members, const struct stop *stop, struct thread *thread)
{
	struct sampling *sampling = members->sampling;
	bool is_ignored = stop_signal_is_ignored(stop);

	if (is_ignored)
		restart_if_interrupted(stop->tid, thread ? poll_slept_ns(sampling, thread) : 0);
	else if (thread)
		deaths_on_signal_stop(&members->ways, stop, thread);
	hold_resume(&sampling->hold, stop->tid, stop->signal);
	// One of our own can be left over from an event that has been closed since.
	if (is_ignored && stop->kind != STOP_EVENT)
		ways_leave_hold(&members->ways, "it was sent a signal that it ignores");
	// Such a machine shows a tracer too little of an interrupted call to be sure of every case.
	if (MACHINE_FORGETS_CALLS && stop->kind != STOP_EVENT)
		ways_leave_hold(&members->ways, "it was sent a signal");
	ways_count_stop(&members->ways);
}

/* The thread stays at its stop until the hold lets go of it, so it does nothing more while traced.
 */
static void park(struct members *members, const struct stop *stop, const char *reason)
{
	stop_collect(stop);
	ways_leave_hold(&members->ways, reason);
}

static bool is_held_thread(const struct sampling *sampling, pid_t tid)
{
	return tgkill(sampling->hold.lasting_pid, tid, 0) == 0;
}

/* The first stop of a new thread and the report of its birth come in either order. */
static struct thread *add_held_thread(struct members *members, pid_t tid)
{
	struct sampling *sampling = members->sampling;
	struct process *process = members->ways.held;

	if (!process || process->way != WAY_HELD || !tid)
		return NULL;
	threads_add(sampling, process, tid, sampling->now_ns);
	return map_get(&sampling->threads, (uint64_t)tid);
}

static void on_birth(struct members *members, const struct stop *stop, const struct thread *creator)
{
	struct sampling *sampling = members->sampling;

	if (stop->newborn && !is_held_thread(sampling, stop->newborn)) {
		park(members, stop, "it started a child");
		return;
	}
	hold_resume(&sampling->hold, stop->tid, 0);
	struct thread *thread = add_held_thread(members, stop->newborn);

	if (thread && creator)
		stop_trigger_inherit(sampling, thread, creator);
	ways_count_stop(&members->ways);
}

static void on_trap(struct members *members, const struct stop *stop, struct thread *thread)
{
	struct sampling *sampling = members->sampling;

	if (!is_held_thread(sampling, stop->tid)) {
		park(members, stop, "it started a child");
		return;
	}
	if (thread)
		restart_if_interrupted(stop->tid, poll_slept_ns(sampling, thread));
	else
		add_held_thread(members, stop->tid);
	hold_resume(&sampling->hold, stop->tid, 0);
}

static void on_exiting(struct members *members, const struct stop *stop, struct thread *thread)
{
	struct sampling *sampling = members->sampling;
	struct proc_status status;

	if (thread)
		deaths_on_exit_stop(&members->ways, thread);
	// This is the last chance to read its memory, and to learn how high that went.
	if (thread &&
	    (thread->tid == thread->process->target.pid || thread->process->threads.len == 1)) {
		heaps_drain(sampling, thread->process);
		memory_record(thread->process, &status);
	}
	hold_resume(&sampling->hold, stop->tid, 0);
	if (thread)
		threads_remove(sampling, thread, sampling->now_ns);
}

static void on_gone(struct members *members, const struct stop *stop, struct thread *thread)
{
	struct process *process = map_get(&members->sampling->processes, (uint64_t)stop->tid);

	if (thread)
		threads_remove(members->sampling, thread, members->sampling->now_ns);
	if (process)
		members_on_exit(members, process, stop->wait_status, NULL);
	// A main thread that exited before the attach could not be seized, and reports nothing.
	else if (members->ways.held && !members->ways.held->threads.len)
		members_look_after(members, members->ways.held, 0);
	// Only once it is collected here does the real parent hear of it.
	stop_collect(stop);
}

static void dispatch(struct members *members, struct pauses *pauses, const struct stop *stop)
{
	struct sampling *sampling = members->sampling;
	struct thread *thread = map_get(&sampling->threads, (uint64_t)stop->tid);

	switch (stop->kind) {
	case STOP_EVENT:
		if (stop->purposes)
			on_asked(sampling, pauses, stop, thread);
		else if (!thread || !stop_trigger_take(sampling, thread, stop->event_fd))
			pass_on_signal(members, stop, thread);
		break;
	case STOP_SIGNAL_COMING:
		pass_on_signal(members, stop, thread);
		break;
	case STOP_JOB_CONTROL:
		// The kernel leaves it stopped when the hold lets go.
		park(members, stop, "it was stopped");
		break;
	case STOP_TRAP:
		on_trap(members, stop, thread);
		break;
	case STOP_BIRTH:
		on_birth(members, stop, thread);
		break;
	case STOP_EXEC:
		park(members, stop, "it ran another program");
		if (members->ways.held)
			members_on_exec(members, members->ways.held);
		break;
	case STOP_EXITING:
		on_exiting(members, stop, thread);
		break;
	case STOP_GONE:
		on_gone(members, stop, thread);
		break;
	case STOP_MISSED:
		if (thread && stop->purposes & STOP_FOR_SAMPLE)
			ask_send_missed(sampling, thread, take_owed(thread));
		break;
	case STOP_NONE:
		break;
	}
}

void stops_serve(struct members *members, struct pauses *pauses, pid_t first)
{
	struct sampling *sampling = members->sampling;
	struct stop stop;

	for (size_t served = 0; hold_next(&sampling->hold, served ? 0 : first, &stop); served++) {
		dispatch(members, pauses, &stop);
		sampling->now_ns = clock_monotonic_ns();
		if (served == STOPS_PER_TURN) {
			kill(getpid(), SIGCHLD);
			return;
		}
	}
}

/* Tracing lets ignored signals wake a thread, so sleepers are left out, but for a busy event loop.
 */
static bool is_worth_pausing(struct thread *thread, const struct proc_stat *stat, bool begins)
{
	struct proc_syscall entry;

	if (stat->state == 'R' || (thread->process->way == WAY_HELD && !thread->is_dormant))
		return true;
	return begins && stat->state == 'S' && thread_read_syscall(thread, &entry) &&
	       (entry.call == SYS_epoll_wait || entry.call == SYS_epoll_pwait) &&
	       thread_read_sched(thread) && thread->sched.slices != thread->poll.resting_slices;
}

bool stops_list_for_pause(void *context, const struct control_add *asked, bool begins, pid_vec *out)
{
	struct sampling *sampling = context;
	struct process *process = map_get(&sampling->processes, (uint64_t)asked->pid);
	struct proc_stat stat;

	if (!process || !process->is_sampled || process->target.start_ticks != asked->start_ticks ||
	    process->way == WAY_UNSTOPPED || sampling->settings.nonblocking)
		return false;
	MAP_EACH(slot, &process->threads) {
		struct thread *thread = slot->value;

		// A dormant thread may have begun to run too recently for its clock to have ticked.
		if (thread->is_dormant && begins && thread_read_sched(thread) &&
		    thread->sched.slices != thread->poll.resting_slices)
			poll_note_running(sampling, thread);
		if (!thread->is_dormant && thread_read_stat(thread, &stat) &&
		    is_worth_pausing(thread, &stat, begins) && ask_is_safe(sampling, thread, &stat))
			vec_push(out, thread->tid);
	}
	return true;
}
