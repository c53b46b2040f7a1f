#include "daemon/collect/stop/calls.h"

#include "daemon/collect/model/sample.h"
#include "daemon/collect/stop/touch.h"

#define MOST_HANDOVERS 4

static void write_off(struct sampling *sampling, struct thread *thread, struct owed owed)
{
	if (owed.amounts.system_ns || owed.amounts.touched_bytes)
		sample_again(sampling, thread, MEMO_UNKNOWN, owed.amounts);
}

void calls_pay(struct sampling *sampling, struct thread *thread, struct owed owed)
{
	if (owed.amounts.system_ns || owed.amounts.touched_bytes)
		sample_send(sampling, thread, owed.amounts, owed.is_cpu_sample ? SAMPLE_CPU : 0,
			    owed.amounts.touched_bytes ? 1U << MEMO_TOUCHING_IN_KERNEL : 0);
}

/* False if no breakpoint can wait for the thread at that site. */
static bool defer(struct sampling *sampling, struct thread *thread, struct owed owed)
{
	struct stop_thread *state = stop_thread_of(thread);
	struct site *site = sites_at(&state->sites, owed.address);

	if (!state->stops || state->sites.refused || !owed.address)
		return false;
	if (site) {
		site->owed.amounts.system_ns += owed.amounts.system_ns;
		site->owed.amounts.wait_ns += owed.amounts.wait_ns;
		site->owed.amounts.queued_ns += owed.amounts.queued_ns;
		site->owed.amounts.touched_bytes += owed.amounts.touched_bytes;
		site->owed.is_cpu_sample |= owed.is_cpu_sample;
		return true;
	}
	site = sites_least_needed(&state->sites);
	write_off(sampling, thread, site_disarm(site));
	return sites_arm(&state->sites, site, thread->tid, owed);
}

void calls_on_tick(struct sampling *sampling, struct thread *thread, struct amounts amounts)
{
	struct stop_thread *state = stop_thread_of(thread);
	struct kernel_entry entry = clocks_last_entry(&state->clocks);
	struct owed owed = { amounts, entry.address, sampling->now_ns, .is_cpu_sample = true };
	struct site *waiting = sites_at(&state->sites, entry.address);

	// After a system call, frames that hold still prove little: the thread may have gone on to
	// some other C function.
	if (entry.is_call && !waiting && defer(sampling, thread, owed)) {
		thread->tick_sp = entry.registers.sp;
		return;
	}
	bool still = sample_copy_at_tick(sampling, thread, entry.registers);

	if (!still && defer(sampling, thread, owed))
		return;
	calls_pay(sampling, thread, owed);
	// The thread has not passed the site since the last tick, so that was in this call as well.
	if (still && waiting) {
		calls_pay(sampling, thread, waiting->owed);
		waiting->owed =
			(struct owed){ .address = entry.address, .since_ns = sampling->now_ns };
	}
}

void calls_on_fault(struct sampling *sampling, struct thread *thread)
{
	struct stop_thread *state = stop_thread_of(thread);
	struct owed owed = { { .touched_bytes = state->faults.kernel.owed_bytes },
			     clocks_last_entry(&state->clocks).address,
			     .since_ns = sampling->now_ns };
	struct proc_stat stat;
	// If the tracer is late, the frames hold still because the thread sleeps somewhere else.
	bool in_call = sample_copy_running(sampling, thread, 0) &&
		       thread_read_stat(thread, &stat) && stat.state != 'S';

	state->faults.in_run &= in_call;
	if (!in_call && defer(sampling, thread, owed))
		state->faults.kernel.owed_bytes = 0;
	else
		touch_send(sampling, thread, PERF_KERNEL);
}

void calls_give_up(struct sampling *sampling, struct thread *thread, int64_t before_ns)
{
	struct sites *sites = &stop_thread_of(thread)->sites;

	for (struct site *site = sites->slots; site < sites->slots + SITES_MAX; site++)
		if (site->armed && site->owed.since_ns < before_ns)
			write_off(sampling, thread, site_disarm(site));
}

void calls_leave_sites(struct sampling *sampling, struct thread *thread)
{
	struct stop_process *process = stop_process_of(thread);
	bool has_successors = thread->process->way == WAY_HELD && thread->process->threads.len > 1;

	for (size_t i = 0; i < SITES_MAX; i++) {
		struct owed owed = site_disarm(&stop_thread_of(thread)->sites.slots[i]);

		if (owed.amounts.system_ns && process->left_site_count < SITES_MAX)
			process->left_sites[process->left_site_count++] = owed;
		else
			write_off(sampling, thread, owed);
	}
	while (!has_successors && process->left_site_count)
		write_off(sampling, thread, process->left_sites[--process->left_site_count]);
}

void calls_take_left_sites(struct sampling *sampling, struct thread *thread)
{
	struct stop_process *process = stop_process_of(thread);

	while (process->left_site_count) {
		struct owed owed = process->left_sites[--process->left_site_count];

		// A site that no later thread passes either is not handed on for ever.
		if (++owed.handovers > MOST_HANDOVERS || !defer(sampling, thread, owed))
			write_off(sampling, thread, owed);
	}
}
