#include "daemon/collect/stop/faults.h"

#include "common/base/clock.h"
#include "common/base/io.h"

#include <unistd.h>

#define SMALL_PAGE_BYTES ((uint64_t)getpagesize())
#define ROOMY_LEDGER_PAGES 16
#define LEDGER_PAGES 2
/* Past a burst, a storm of more faults than this has only one in so many noted. */
#define STORM_FAULTS_PER_MS 10
#define STORM_BURST_FAULTS 200000
#define STORM_PERIOD 31
#define STORM_REVIEW_NS (100 * NS_PER_MS)
/* Faults this near to the last huge page are taken for the same buffer. */
#define RUN_REACH_BYTES ((uint64_t)4 << 20)

bool faults_open(struct faults *faults, pid_t tid, struct governor *gov, int64_t now_ns, bool roomy)
{
	int64_t period = governor_grant_restart(gov, now_ns) ? SHORTEST_FAULT_PERIOD
							     : governor_fault_period(gov, now_ns);
	uint64_t first_period = (uint64_t)governor_random(gov, 1, period);
	// Minor faults are counted once the page is in place, when its size is known.
	struct perf_request ledger = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_USER | PERF_KERNEL,
				       .period = 1,
				       .sample_type =
					       PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE };
	struct perf_request user = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_USER,
				     .period = first_period };
	struct perf_request kernel = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_KERNEL,
				       .period = first_period,
				       .sample_type = PERF_SAMPLE_REGS_USER };

	*faults = FAULTS_INIT;
	faults->user = faults->kernel =
		(struct fault_trigger){ .fd = -1, .period = period, .cut_short = true };
	faults->ledger_fd = perf_open(tid, ledger);
	if (faults->ledger_fd >= 0 && perf_ring_map(&faults->ring, faults->ledger_fd,
						    roomy ? ROOMY_LEDGER_PAGES : LEDGER_PAGES))
		faults->kernel.fd = perf_open(tid, kernel);
	if (faults->kernel.fd >= 0)
		faults->user.fd = perf_open(tid, user);
	if (faults->user.fd < 0) {
		faults_deinit(faults);
		return false;
	}
	perf_route_to_tracer(faults->user.fd);
	perf_route_to_tracer(faults->kernel.fd);
	return true;
}

void faults_deinit(struct faults *faults)
{
	perf_ring_deinit(&faults->ring);
	fd_release(&faults->user.fd);
	fd_release(&faults->kernel.fd);
	fd_release(&faults->ledger_fd);
}

static uint64_t ledger_period(const struct faults *faults)
{
	return faults->in_storm ? STORM_PERIOD : 1;
}

static void note_fault(struct faults *faults, uint64_t address, uint64_t page_bytes, bool in_kernel)
{
	faults->in_run = address - faults->run_address + RUN_REACH_BYTES <= 2 * RUN_REACH_BYTES;
	if (page_bytes <= SMALL_PAGE_BYTES)
		return;
	if (!faults->in_run) {
		*(faults->run_seen ? &faults->tail_bytes : &faults->stray_bytes) +=
			faults_take(&faults->run_bytes);
		faults->run_seen = false;
	}
	faults->in_run = true;
	faults->run_in_kernel = in_kernel;
	faults->run_address = address;
	faults->run_bytes += (page_bytes - SMALL_PAGE_BYTES) * ledger_period(faults);
}

bool faults_drain(struct faults *faults)
{
	uint64_t before = faults->seen, *side = &faults->user.owed_bytes;
	struct perf_record record;

	for (uint64_t missed = 0; perf_ring_next(&faults->ring, &record);) {
		// The ledger only fills up in a storm of small pages; they count like the next one.
		if (record.header.type == PERF_RECORD_LOST)
			missed += record.words[1] * MAX(faults->lost_period, 1);
		faults->lost_period = ledger_period(faults);
		if (record.header.type != PERF_RECORD_SAMPLE)
			continue;
		bool in_kernel = (record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
				 PERF_RECORD_MISC_KERNEL;

		side = in_kernel ? &faults->kernel.owed_bytes : &faults->user.owed_bytes;
		uint64_t count = faults_take(&missed) + ledger_period(faults);

		*side += count * SMALL_PAGE_BYTES;
		faults->recent_faults += (int64_t)count;
		note_fault(faults, record.words[0], record.words[1], in_kernel);
		faults->seen++;
	}
	return faults->seen != before;
}

static void set_storm(struct faults *faults, bool in_storm)
{
	if (in_storm == faults->in_storm)
		return;
	faults->in_storm = in_storm;
	perf_set_period(faults->ledger_fd, ledger_period(faults));
}

void faults_watch_storm(struct faults *faults, int64_t now_ns)
{
	if (!faults_running(faults) || now_ns - faults->reviewed_ns < STORM_REVIEW_NS)
		return;
	faults_drain(faults);
	int64_t excess = faults->recent_faults -
			 (now_ns - faults->reviewed_ns) / NS_PER_MS * STORM_FAULTS_PER_MS;

	faults->storm_faults = CLAMP(faults->storm_faults + excess, 0, STORM_BURST_FAULTS);
	faults->recent_faults = 0;
	faults->reviewed_ns = now_ns;
	set_storm(faults, faults->storm_faults == STORM_BURST_FAULTS);
}

void faults_end_storm(struct faults *faults)
{
	faults_drain(faults);
	set_storm(faults, false);
}

uint64_t faults_take_run(struct faults *faults)
{
	if (!faults->in_run)
		return 0;
	uint64_t bytes = faults_take(&faults->run_bytes) + faults_take(&faults->stray_bytes);

	faults->run_seen |= bytes != 0;
	return bytes;
}

static void set_period(struct fault_trigger *trigger, int64_t period)
{
	trigger->period = period;
	// Odd, so as not to fall into step with buffers whose sizes are powers of two.
	perf_set_period(trigger->fd, (uint64_t)period | 1);
}

void faults_after_trigger(struct fault_trigger *trigger, struct governor *gov, int64_t now_ns,
			  bool stopped)
{
	governor_count_fault_trigger(gov);
	int64_t period = MIN(trigger->period * 2, governor_fault_period(gov, now_ns));

	if (stopped) {
		trigger->period = period;
		perf_set_period(trigger->fd,
				(uint64_t)governor_random(gov, period / 2, period * 3 / 2));
	} else if (period > trigger->period || period * 4 <= trigger->period ||
		   trigger->cut_short) {
		// This costs a running thread an interrupt, so not every time.
		set_period(trigger, period);
	}
	trigger->cut_short = false;
}

bool faults_are_fresh(const struct faults *faults)
{
	return faults->seen == faults->seen_at_restart &&
	       MAX(faults->user.period, faults->kernel.period) == SHORTEST_FAULT_PERIOD;
}

void faults_restart(struct faults *faults)
{
	faults->seen_at_restart = faults->seen;
	if (faults->user.period > SHORTEST_FAULT_PERIOD)
		set_period(&faults->user, SHORTEST_FAULT_PERIOD);
	if (faults->kernel.period > SHORTEST_FAULT_PERIOD)
		set_period(&faults->kernel, SHORTEST_FAULT_PERIOD);
}

void faults_chase_run(struct faults *faults)
{
	struct fault_trigger *trigger = faults->run_in_kernel ? &faults->kernel : &faults->user;

	if (!faults->in_run || faults->run_seen || !faults->run_bytes)
		return;
	trigger->cut_short = true;
	perf_set_period(trigger->fd, 1);
}

bool faults_rest(struct faults *faults)
{
	faults_drain(faults);
	bool quiet = faults->seen == faults->seen_at_rest;

	faults->seen_at_rest = faults->seen;
	return quiet;
}
