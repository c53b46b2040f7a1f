#include "daemon/collect/stop/clocks.h"

#include "common/base/io.h"

/*
 * The kernel's timer runs this far ahead. One interrupt then serves both, and the kernel's can
 * never land in the handling of the stop that the user's raised. The lead adds up until the next
 * change of period, and past a few microseconds each timer has an interrupt of its own.
 */
#define KERNEL_LEAD_NS 500

bool clocks_open(struct clocks *clocks, pid_t tid, int64_t first_period_ns)
{
	struct perf_request kernel = { PERF_COUNT_SW_TASK_CLOCK, PERF_KERNEL,
				       .period = (uint64_t)first_period_ns - KERNEL_LEAD_NS,
				       .sample_type = PERF_SAMPLE_REGS_USER };
	struct perf_request user = { PERF_COUNT_SW_TASK_CLOCK, PERF_USER,
				     .period = (uint64_t)first_period_ns,
				     .sample_type = PERF_SAMPLE_REGS_USER };

	*clocks = (struct clocks){ -1, perf_open(tid, kernel), .period_ns = first_period_ns };
	if (clocks->kernel_fd >= 0)
		clocks->user_fd = perf_open(tid, user);
	if (clocks->user_fd < 0) {
		clocks_deinit(clocks);
		return false;
	}
	perf_route_to_tracer(clocks->user_fd);
	perf_route_to_tracer(clocks->kernel_fd);

	return true;
}

void clocks_deinit(struct clocks *clocks)
{
	perf_ring_deinit(&clocks->ring);
	perf_ring_deinit(&clocks->kernel_ring);
	fd_release(&clocks->user_fd);
	fd_release(&clocks->kernel_fd);
}

void clocks_set_period(struct clocks *clocks, int64_t period_ns, int64_t now_ns)
{
	clocks->old_period_ns = clocks->period_ns;
	clocks->changed_ns = now_ns;
	clocks->period_ns = period_ns;
	perf_set_period(clocks->kernel_fd, (uint64_t)period_ns - KERNEL_LEAD_NS);
	perf_set_period(clocks->user_fd, (uint64_t)period_ns);
}

int64_t clocks_tick_ns(const struct clocks *clocks, int64_t now_ns)
{
	// One that comes before the new period can have passed was queued under the old one.
	if (now_ns - clocks->changed_ns < clocks->period_ns - KERNEL_LEAD_NS)
		return clocks->old_period_ns;
	return clocks->period_ns;
}

static void take_last_entry(struct perf_ring *ring, struct kernel_entry *entry)
{
	struct perf_record record;

	while (perf_ring_next(ring, &record))
		if (record.header.type == PERF_RECORD_SAMPLE &&
		    record.words[0] == PERF_SAMPLE_REGS_ABI_64)
			*entry = kernel_entry_of(record.words + 1);
}

struct captured_registers clocks_last_registers(struct clocks *clocks)
{
	struct kernel_entry entry = { 0 };

	if (clocks->ring.page || perf_ring_map(&clocks->ring, clocks->user_fd, 1))
		take_last_entry(&clocks->ring, &entry);
	return entry.registers;
}

void clocks_watch_entries(struct clocks *clocks, int other_fd)
{
	if (perf_ring_map(&clocks->kernel_ring, clocks->kernel_fd, 1))
		perf_share_ring(other_fd, clocks->kernel_fd);
}

struct kernel_entry clocks_last_entry(struct clocks *clocks)
{
	take_last_entry(&clocks->kernel_ring, &clocks->entry);
	return clocks->entry;
}
