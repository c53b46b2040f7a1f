#include "daemon/collect/stop/touch.h"

#include "daemon/collect/model/sample.h"

#define MOST_LEFT_BYTES ((uint64_t)64 << 20)

static void charge_again(struct sampling *sampling, struct thread *thread, enum memo memo,
			 uint64_t *bytes)
{
	if (*bytes &&
	    sample_again(sampling, thread, memo, (struct amounts){ .touched_bytes = *bytes }))
		*bytes = 0;
}

static void send_faults(struct sampling *sampling, struct thread *thread, enum perf_side side,
			uint32_t further_memos)
{
	struct faults *faults = &stop_thread_of(thread)->faults;
	bool in_kernel = side == PERF_KERNEL;

	// This comes before the memo moves on to the new line.
	charge_again(sampling, thread, MEMO_TOUCHING_HUGE, &faults->tail_bytes);

	uint64_t small =
		faults_take(in_kernel ? &faults->kernel.owed_bytes : &faults->user.owed_bytes);
	uint64_t huge = faults_take_run(faults);
	uint32_t memos = 1U << (in_kernel ? MEMO_TOUCHING_IN_KERNEL : MEMO_TOUCHING) |
			 (huge ? 1U << MEMO_TOUCHING_HUGE : 0) | further_memos;

	if (small + huge)
		sample_send(sampling, thread, (struct amounts){ .touched_bytes = small + huge }, 0,
			    memos);
}

void touch_send(struct sampling *sampling, struct thread *thread, enum perf_side side)
{
	send_faults(sampling, thread, side, 0);
}

void touch_send_late(struct sampling *sampling, struct thread *thread)
{
	struct faults *faults = &stop_thread_of(thread)->faults;
	bool continues_run = faults->in_run && faults->run_seen;

	// The thread may have finished the run by now, so its new line gets only what comes later.
	if (continues_run)
		faults->tail_bytes += faults_take(&faults->run_bytes);
	send_faults(sampling, thread, PERF_USER, continues_run ? 1U << MEMO_TOUCHING_HUGE : 0);
}

static void charge_tail(struct sampling *sampling, struct thread *thread, bool for_good)
{
	struct faults *faults = &stop_thread_of(thread)->faults;

	if (for_good || thread->memos & 1U << MEMO_TOUCHING)
		charge_again(sampling, thread, MEMO_TOUCHING, &faults->user.owed_bytes);
	if (for_good || thread->memos & 1U << MEMO_TOUCHING_IN_KERNEL)
		charge_again(sampling, thread, MEMO_TOUCHING_IN_KERNEL, &faults->kernel.owed_bytes);
	charge_again(sampling, thread, MEMO_TOUCHING_HUGE, &faults->tail_bytes);
	charge_again(sampling, thread, faults->run_seen ? MEMO_TOUCHING_HUGE : MEMO_UNKNOWN,
		     &faults->run_bytes);
	charge_again(sampling, thread, MEMO_UNKNOWN, &faults->stray_bytes);
}

void touch_settle(struct sampling *sampling, struct thread *thread, bool only_if_cheap)
{
	struct faults *faults = &stop_thread_of(thread)->faults;

	faults_drain(faults);
	if (!faults_running(faults) || faults_are_fresh(faults))
		return;
	// At the shortest period there is nothing to restart, and so nothing to pay for.
	if (only_if_cheap &&
	    MAX(faults->user.period, faults->kernel.period) > SHORTEST_FAULT_PERIOD &&
	    !governor_grant_restart(&sampling->governor, sampling->now_ns))
		return;
	charge_tail(sampling, thread, false);
	faults_restart(faults);
}

void touch_finish(struct sampling *sampling, struct thread *thread)
{
	struct faults *faults = &stop_thread_of(thread)->faults;
	uint64_t *left_bytes = &stop_process_of(thread)->left_touched_bytes;
	bool is_last = thread->process->threads.len == 1;

	faults_drain(faults);
	// A thread too short-lived to raise a trigger is stood for by the next one that does.
	if (!(thread->memos & 1U << MEMO_TOUCHING) && !is_last && *left_bytes < MOST_LEFT_BYTES)
		*left_bytes += faults_take(&faults->user.owed_bytes);
	if (is_last)
		charge_again(sampling, thread, MEMO_UNKNOWN, left_bytes);
	charge_tail(sampling, thread, true);
}
