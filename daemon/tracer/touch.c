#include "daemon/tracer/touch.h"

#include "daemon/tracer/sample.h"
#include "daemon/tracer/target.h"

#define BEQUEATHED_MAX_BYTES ((uint64_t)64 << 20)

static void charge_again(struct thread *thread, enum memo memo, uint64_t *bytes)
{
	if (*bytes && sample_again(thread, memo, (struct amounts){ .touched_bytes = *bytes }))
		*bytes = 0;
}

void touch_publish(struct recording *rec, struct thread *thread, enum perf_side side)
{
	struct faults *faults = &thread->faults;
	bool in_kernel = side == PERF_KERNEL;

	// Before the memo moves on to this line.
	charge_again(thread, MEMO_TOUCHING_HUGE, &faults->tail_bytes);

	uint64_t small =
		faults_take(in_kernel ? &faults->kernel.owed_bytes : &faults->user.owed_bytes);
	uint64_t huge = faults_take_run(faults);
	uint32_t memos = 1U << (in_kernel ? MEMO_TOUCHING_IN_KERNEL : MEMO_TOUCHING) |
			 (huge ? 1U << MEMO_TOUCHING_HUGE : 0);

	if (small + huge)
		sample_publish(rec, thread, (struct amounts){ .touched_bytes = small + huge }, 0,
			       memos);
}

static void charge_rest(struct thread *thread, bool for_good)
{
	struct faults *faults = &thread->faults;

	if (for_good || thread->memos & 1U << MEMO_TOUCHING)
		charge_again(thread, MEMO_TOUCHING, &faults->user.owed_bytes);
	if (for_good || thread->memos & 1U << MEMO_TOUCHING_IN_KERNEL)
		charge_again(thread, MEMO_TOUCHING_IN_KERNEL, &faults->kernel.owed_bytes);
	charge_again(thread, MEMO_TOUCHING_HUGE, &faults->tail_bytes);
	charge_again(thread, faults->run_seen ? MEMO_TOUCHING_HUGE : MEMO_UNKNOWN,
		     &faults->run_bytes);
	charge_again(thread, MEMO_UNKNOWN, &faults->stray_bytes);
}

void touch_settle(struct recording *rec, struct thread *thread, enum settle_when when)
{
	struct faults *faults = &thread->faults;

	faults_drain(faults);
	if (!faults_running(faults) || faults_are_fresh(faults))
		return;
	// At the shortest period there is nothing to restart, and so nothing to pay for.
	if (when == SETTLE_IF_AFFORDABLE &&
	    MAX(faults->user.period, faults->kernel.period) > SHORTEST_FAULT_PERIOD &&
	    !governor_grant_restart(&rec->governor, rec->now_ns))
		return;
	charge_rest(thread, false);
	faults_restart(faults);
}

void touch_finish(struct thread *thread)
{
	struct target *target = thread->target;

	faults_drain(&thread->faults);
	// Too short-lived to raise a trigger: the next thread of its kind that does stands for it.
	if (!(thread->memos & 1U << MEMO_TOUCHING) && target->threads.len > 1 &&
	    target->bequeathed_bytes < BEQUEATHED_MAX_BYTES)
		target->bequeathed_bytes += faults_take(&thread->faults.user.owed_bytes);
	if (target->threads.len == 1)
		charge_again(thread, MEMO_UNKNOWN, &target->bequeathed_bytes);
	charge_rest(thread, true);
}
