#include "daemon/collect/model/ask.h"

#include "daemon/collect/model/sample.h"
#include "daemon/sys/perf.h"

/* A child this new may be about to run a setuid program, which loses its rights if it is traced. */
#define FRESH_FORK_NS (50 * NS_PER_MS)

/*
 * The kernel keeps a SIGCHLD that it would have dropped if the child's parent is traced, and gives
 * it to another thread if that one is stopped. It would then fail a sleeper's call.
 */
static bool could_fail_a_sleeper(const struct thread *thread, const struct proc_stat *stat)
{
	const struct process *process = thread->process;
	pid_vec children = { 0 };

	if (process->way == WAY_HELD || process->fragile_sleepers == thread->sleeps_fragile ||
	    stat->caught_signals & SIGNAL_BIT(SIGCHLD))
		return false;
	bool is_parent =
		!procfs_list_children(process->target.dir, thread->tid, &children) || children.len;

	vec_deinit(&children);
	return is_parent;
}

bool ask_is_safe(struct sampling *sampling, struct thread *thread, const struct proc_stat *stat)
{
	const struct process *process = thread->process;

	if (sampling->settings.nonblocking ||
	    (stat->blocked_signals | stat->caught_signals) & SIGNAL_BIT(STOP_SIGNAL))
		return false;
	if (stat->is_fresh_fork && geteuid() && sampling->now_ns - process->born_ns < FRESH_FORK_NS)
		return false;
	if (could_fail_a_sleeper(thread, stat))
		return false;
	// Without a clock, only a thread whose frames move is known to be in no system call.
	return sampling->hold.has_clocks ||
	       (stat->state == 'R' && !sample_copy_running(sampling, thread, 0));
}

bool ask_for_sample(struct sampling *sampling, struct thread *thread, const struct proc_stat *stat,
		    struct amounts amounts)
{
	if (!sampling->hold.has_clocks || !ask_is_safe(sampling, thread, stat) ||
	    !hold_ask(&sampling->hold, thread->tid, STOP_FOR_SAMPLE, sampling->now_ns))
		return false;
	thread->owed.user_ns += amounts.user_ns;
	thread->owed.wait_ns += amounts.wait_ns;
	thread->owed.queued_ns += amounts.queued_ns;
	return true;
}

void ask_send_missed(struct sampling *sampling, struct thread *thread, struct amounts amounts)
{
	struct proc_stat stat;

	// The reader takes a sleeper's stack only if the thread was made to give up the GIL there.
	if (thread_read_stat(thread, &stat) && stat.state == 'S')
		sample_copy_asleep(sampling, thread, stat.state);
	else
		stack_copy_reset(sampling->copy, SAMPLE_TORN);
	sample_send(sampling, thread, amounts, SAMPLE_CPU, 0);
}
