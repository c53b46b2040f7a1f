#include "daemon/tracer/faults.h"

#include "common/base/clock.h"
#include "common/base/io.h"

#define SMALL_PAGE_BYTES 4096
#define ROOMY_LEDGER_PAGES 16
#define LEDGER_PAGES 2
#define SHORTEST_PERIOD 8
#define LONGEST_PERIOD 65536
#define TRIGGERS_PER_STEP 16
#define SLOW_DOWN_AFTER_NS (500 * NS_PER_MS)
/* Faults this near to the last huge page are taken for the same buffer. */
#define RUN_REACH_BYTES ((uint64_t)4 << 20)

bool faults_open(struct faults *faults, pid_t tid, struct governor *gov, bool roomy)
{
	// Minor faults are counted once the page is in place, when its size is known.
	struct perf_request ledger = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_USER | PERF_KERNEL,
				       .period = 1,
				       .sample_type =
					       PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE };
	struct perf_request user = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_USER,
				     .period = (uint64_t)governor_random(gov, 1, SHORTEST_PERIOD) };
	struct perf_request kernel = { PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_KERNEL,
				       .period = SHORTEST_PERIOD + 1,
				       .sample_type = PERF_SAMPLE_REGS_USER };

	*faults = FAULTS_INIT;
	faults->period = SHORTEST_PERIOD;
	faults->ledger_fd = perf_open(tid, ledger);
	if (faults->ledger_fd >= 0 && perf_ring_map(&faults->ring, faults->ledger_fd,
						    roomy ? ROOMY_LEDGER_PAGES : LEDGER_PAGES))
		faults->kernel_fd = perf_open(tid, kernel);
	if (faults->kernel_fd >= 0)
		faults->user_fd = perf_open(tid, user);
	if (faults->user_fd < 0) {
		faults_deinit(faults);
		return false;
	}
	perf_route_to_tracer(faults->user_fd);
	perf_route_to_tracer(faults->kernel_fd);
	return true;
}

void faults_deinit(struct faults *faults)
{
	perf_ring_deinit(&faults->ring);
	fd_release(&faults->user_fd);
	fd_release(&faults->kernel_fd);
	fd_release(&faults->ledger_fd);
}

static void note_fault(struct faults *faults, uint64_t address, uint64_t page_bytes)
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
	faults->run_address = address;
	faults->run_bytes += page_bytes - SMALL_PAGE_BYTES;
}

bool faults_drain(struct faults *faults)
{
	uint64_t before = faults->seen, *side = &faults->user_bytes;
	struct perf_record record;

	for (uint64_t missed = 0; perf_ring_next(&faults->ring, &record);) {
		// The ledger only fills up in a storm of small pages; they count like the next one.
		if (record.header.type == PERF_RECORD_LOST)
			missed += record.words[1];
		if (record.header.type != PERF_RECORD_SAMPLE)
			continue;
		bool in_kernel = (record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
				 PERF_RECORD_MISC_KERNEL;

		side = in_kernel ? &faults->kernel_bytes : &faults->user_bytes;
		*side += (faults_take(&missed) + 1) * SMALL_PAGE_BYTES;
		note_fault(faults, record.words[0], record.words[1]);
		faults->seen++;
	}
	return faults->seen != before;
}

uint64_t faults_take_run(struct faults *faults)
{
	if (!faults->in_run)
		return 0;
	uint64_t bytes = faults_take(&faults->run_bytes) + faults_take(&faults->stray_bytes);

	faults->run_seen |= bytes != 0;
	return bytes;
}

static void set_period(struct faults *faults, int64_t period, int64_t now_ns)
{
	period = CLAMP(period, SHORTEST_PERIOD, LONGEST_PERIOD);
	faults->triggers = 0;
	faults->adapted_ns = now_ns;
	if (period == faults->period)
		return;
	faults->period = period;
	// Odd, so as not to fall into step with buffers whose sizes are powers of two.
	perf_set_period(faults->kernel_fd, (uint64_t)period | 1);
	perf_set_period(faults->user_fd, (uint64_t)period | 1);
}

void faults_adapt(struct faults *faults, struct governor *gov, int64_t now_ns, bool stopped)
{
	if (++faults->triggers >= TRIGGERS_PER_STEP) {
		int64_t took_ns = now_ns - faults->adapted_ns;
		int64_t allowed_ns = TRIGGERS_PER_STEP * governor_period_ns(gov);
		int64_t period = faults->period;

		if (took_ns < allowed_ns)
			period *= 2;
		else if (took_ns > 3 * allowed_ns)
			period /= 2;
		set_period(faults, period, now_ns);
	}
	if (stopped) {
		int64_t jittered = governor_random(gov, faults->period / 2, faults->period * 3 / 2);

		perf_set_period(faults->user_fd, (uint64_t)jittered);
	}
}

void faults_chase_run(struct faults *faults)
{
	if (!faults_drain(faults) || !faults->in_run || faults->run_seen || !faults->run_bytes)
		return;
	// Setting the period of a running event, even to what it was, has it overflow at once.
	perf_set_period(faults->kernel_fd, (uint64_t)faults->period | 1);
	perf_set_period(faults->user_fd, (uint64_t)faults->period | 1);
}

bool faults_rest(struct faults *faults, int64_t now_ns)
{
	bool quiet = faults->seen == faults->seen_at_rest;

	faults->seen_at_rest = faults->seen;
	if (faults->triggers < 2 && now_ns - faults->adapted_ns > SLOW_DOWN_AFTER_NS)
		set_period(faults, faults->period / 4, now_ns);
	else if (now_ns - faults->adapted_ns > 4 * SLOW_DOWN_AFTER_NS)
		set_period(faults, faults->period / 2, now_ns);
	return quiet;
}
