#include "daemon/collect/timer.h"

#include "daemon/collect/model/ask.h"
#include "daemon/collect/model/poll.h"
#include "daemon/collect/model/sample.h"

#include <sched.h>
#include <unistd.h>

#define MOST_OWED_SYSTEM_NS (30 * NS_PER_MS)

struct timer_thread {
	int64_t carried_ns; /* to add to its next sample */
	int64_t sampled_ns; /* when its last sample was */
	uint64_t system_ticks;
	int64_t owed_system_ns;
	uint64_t unbroken_slices; /* its count of them, if it has run on since that sample */
};

static bool start_thread(struct sampling *sampling, struct thread *thread, struct first_tick first,
			 const struct proc_stat *stat)
{
	// A new thread's time after its last sample is half a period, on average.
	struct timer_thread state = { thread->is_born ? first.weight_ns / 2 : 0, sampling->now_ns,
				      .system_ticks = stat->system_ticks };

	int64_t earlier_ns =
		thread->has_been_sampled ? 0 : sampling->now_ns - thread->account.opened_ns;

	// Its first sample stands for the time before it was found too, but not for an earlier
	// program's.
	account_start_clock(&thread->account, MAX(thread->sched.cpu_ns - earlier_ns, 0), 0);
	thread->trigger_state = xmemdup(&state, sizeof(state));
	return true;
}

static void stop_thread(struct sampling *sampling, struct thread *thread)
{
	(void)sampling;
	free(thread->trigger_state);
}

/*
 * The scheduler adds to a running thread's count only at its own tick, or when the thread leaves
 * its CPU. Left at that, the time of a long call would go to the line after it.
 */
static int64_t estimate_uncounted_ns(const struct sampling *sampling, struct thread *thread)
{
	struct timer_thread *state = thread->trigger_state;
	const struct proc_schedstat *sched = &thread->sched;
	bool is_unbroken = sched->slices == state->unbroken_slices;
	struct proc_status status;

	if (!procfs_status_of(thread->tid, &status) || status.switches >= sched->slices)
		return 0;
	int64_t unexplained_ns = sampling->now_ns - state->sampled_ns -
				 (sched->queued_ns - thread->account.queued_ns) -
				 (sched->cpu_ns - thread->account.cpu_ns);

	state->unbroken_slices = sched->slices;
	return CLAMP(unexplained_ns, 0, sampling->scheduler_tick_ns) / (is_unbroken ? 1 : 2);
}

static struct amounts weigh(struct sampling *sampling, struct thread *thread)
{
	struct timer_thread *state = thread->trigger_state;
	int64_t counted_ns = thread->sched.cpu_ns + estimate_uncounted_ns(sampling, thread);
	struct amounts amounts = account_take_queued(&thread->account, thread->sched.queued_ns);

	amounts.user_ns =
		(uint64_t)(account_take_cpu(&thread->account, counted_ns) + state->carried_ns);
	state->carried_ns = 0;
	state->sampled_ns = sampling->now_ns;
	return amounts;
}

/* While the tracer runs on a thread's CPU the thread does not, and so its frames hold still. */
static void copy_from_its_cpu(struct sampling *sampling, struct thread *thread, uint32_t cpu)
{
	cpu_set_t usual, only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(usual), &usual) < 0 ||
	    sched_setaffinity(0, sizeof(only), &only) < 0)
		return;
	sample_copy_running(sampling, thread, 0);
	sched_setaffinity(0, sizeof(usual), &usual);
}

static void on_running(struct sampling *sampling, struct thread *thread,
		       const struct proc_stat *stat)
{
	struct timer_thread *state = thread->trigger_state;
	int64_t new_system_ns = (int64_t)(stat->system_ticks - state->system_ticks) *
				(NS_PER_S / sysconf(_SC_CLK_TCK));

	state->system_ticks = stat->system_ticks;
	state->owed_system_ns = MIN(state->owed_system_ns, MOST_OWED_SYSTEM_NS) + new_system_ns;
	// Frames that move are running bytecode. Only those that do not can have spent system time.
	bool still = sample_copy_running(sampling, thread, 0);
	struct amounts amounts = weigh(sampling, thread);

	if (!still && thread->process->way != WAY_KERNEL &&
	    ask_for_sample(sampling, thread, stat, amounts))
		return;
	if (!still && !sampling->settings.nonblocking)
		copy_from_its_cpu(sampling, thread, stat->last_cpu);
	if (still) {
		amounts.system_ns = MIN(amounts.user_ns, (uint64_t)state->owed_system_ns);
		amounts.user_ns -= amounts.system_ns;
		state->owed_system_ns -= (int64_t)amounts.system_ns;
	}
	// Where it sleeps, a thread that is "running" has mostly just woken and waits for a CPU.
	if (still && !thread->poll.ran_throughout &&
	    poll_has_slept_at(thread, stack_copy_leaf(sampling->copy))) {
		state->carried_ns += (int64_t)amounts.user_ns;
		amounts.user_ns = 0;
		sample_send(sampling, thread, amounts, amounts.system_ns ? SAMPLE_CPU : 0, 0);
		return;
	}
	sample_send(sampling, thread, amounts, SAMPLE_CPU, 0);
}

const struct trigger_ops timer_trigger = {
	.start_thread = start_thread,
	.stop_thread = stop_thread,
	.on_running = on_running,
};
