#include "daemon/tracer/kernel.h"

#include "daemon/tracer/sample.h"
#include "daemon/tracer/target.h"
#include "daemon/tracer/touch.h"

#define MOST_HEIRS 4

static void write_off(struct thread *thread, struct owed owed)
{
	if (owed.amounts.system_ns || owed.amounts.touched_bytes)
		sample_again(thread, MEMO_UNKNOWN, owed.amounts);
}

void kernel_pay(struct recording *rec, struct thread *thread, struct owed owed)
{
	if (owed.amounts.system_ns || owed.amounts.touched_bytes)
		sample_publish(rec, thread, owed.amounts, owed.is_cpu_sample ? SAMPLE_CPU : 0,
			       owed.amounts.touched_bytes ? 1U << MEMO_TOUCHING_IN_KERNEL : 0);
}

static bool can_defer(const struct thread *thread, uint64_t address)
{
	return thread->stops && !thread->sites.refused && address;
}

static bool defer(struct thread *thread, struct owed owed)
{
	struct site *site = sites_at(&thread->sites, owed.address);

	if (site) {
		site->owed.amounts.system_ns += owed.amounts.system_ns;
		site->owed.amounts.wait_ns += owed.amounts.wait_ns;
		site->owed.amounts.touched_bytes += owed.amounts.touched_bytes;
		site->owed.is_cpu_sample |= owed.is_cpu_sample;
		return true;
	}
	site = sites_least_needed(&thread->sites);
	write_off(thread, site_disarm(site));
	return sites_arm(&thread->sites, site, thread->tid, owed);
}

void kernel_on_tick(struct recording *rec, struct thread *thread, struct amounts amounts)
{
	struct kernel_entry entry = clocks_last_entry(&thread->clocks);
	struct owed owed = { amounts, entry.address, rec->now_ns, .is_cpu_sample = true };
	struct site *waiting = sites_at(&thread->sites, entry.address);
	bool deferrable = can_defer(thread, entry.address);

	// Frames that hold still may be in some C function by now, so for a call that proves
	// little.
	if (deferrable && entry.is_call && !waiting && defer(thread, owed)) {
		thread->tick_sp = entry.registers.sp;
		return;
	}
	bool still = sample_copy_at_tick(rec, thread, entry.registers);

	if (!still && deferrable && defer(thread, owed))
		return;
	kernel_pay(rec, thread, owed);
	// It has not passed the site since the last tick, so that one was in this call as well.
	if (still && waiting) {
		kernel_pay(rec, thread, waiting->owed);
		waiting->owed = (struct owed){ .address = entry.address, .since_ns = rec->now_ns };
	}
}

void kernel_on_fault(struct recording *rec, struct thread *thread)
{
	struct kernel_entry entry = clocks_last_entry(&thread->clocks);
	struct owed owed = { { .touched_bytes = thread->faults.kernel.owed_bytes },
			     entry.address,
			     .since_ns = rec->now_ns };
	struct proc_stat stat;
	// If the tracer is late, the frames hold still because the thread sleeps somewhere else.
	bool in_call = sample_copy_running(rec, thread, 0) && thread_read_stat(thread, &stat) &&
		       stat.state != 'S';

	thread->faults.in_run &= in_call;
	if (!in_call && can_defer(thread, entry.address) && defer(thread, owed))
		thread->faults.kernel.owed_bytes = 0;
	else
		touch_publish(rec, thread, PERF_KERNEL);
}

void kernel_give_up(struct thread *thread, int64_t before_ns)
{
	for (struct site *site = thread->sites.slots; site < thread->sites.slots + SITES_MAX;
	     site++)
		if (site->armed && site->owed.since_ns < before_ns)
			write_off(thread, site_disarm(site));
}

void kernel_bequeath(struct thread *thread)
{
	struct target *target = thread->target;

	for (size_t i = 0; i < SITES_MAX; i++) {
		struct owed owed = site_disarm(&thread->sites.slots[i]);

		if (owed.amounts.system_ns && target->bequest_count < ARRAY_LEN(target->bequests))
			target->bequests[target->bequest_count++] = owed;
		else
			write_off(thread, owed);
	}
	while (target->threads.len == 1 && target->bequest_count)
		write_off(thread, target->bequests[--target->bequest_count]);
}

void kernel_inherit(struct thread *thread)
{
	struct target *target = thread->target;

	while (target->bequest_count) {
		struct owed owed = target->bequests[--target->bequest_count];

		// A site that its heir does not pass either is not handed on for ever.
		if (++owed.heirs > MOST_HEIRS || !can_defer(thread, owed.address) ||
		    !defer(thread, owed))
			write_off(thread, owed);
	}
}
