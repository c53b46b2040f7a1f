/*
 * The pages that a thread touches for the first time.
 *
 * A *ledger* event notes every fault and its page size, so the bytes are counted, not estimated.
 * Every so many faults a *trigger* fires, and the bytes since the last one go to the line it finds.
 * Huge pages are too few and too heavy for that: they are followed as runs of neighbouring
 * addresses, and a run goes to the line that was seen inside it.
 */
#pragma once

#include "daemon/collect/model/governor.h"
#include "daemon/sys/perf.h"

struct fault_trigger {
	int fd;
	int64_t period; /* before jitter; it doubles at each trigger, up to the governor's */
	bool cut_short; /* the event's period is shorter than that until the next trigger */
	uint64_t owed_bytes;
};

struct faults {
	bool in_storm;
	uint64_t lost_period; /* a loss is told late, perhaps after the period has changed */
	int64_t recent_faults, storm_faults, reviewed_ns;
	int ledger_fd; /* -1 when closed */
	struct perf_ring ring;
	struct fault_trigger user, kernel;
	uint64_t seen, seen_at_rest, seen_at_restart; /* counts of faults */

	uint64_t run_address; /* of the latest huge page */
	uint64_t run_bytes;   /* of its run, and not charged yet */
	bool run_in_kernel;
	bool run_seen;	      /* a line has been seen inside it */
	bool in_run;	      /* the latest fault of any size lay in it */
	uint64_t tail_bytes;  /* of earlier runs, owed to the line seen inside them */
	uint64_t stray_bytes; /* of earlier runs in which none was seen */
};

#define FAULTS_INIT ((struct faults){ .ledger_fd = -1, .user.fd = -1, .kernel.fd = -1 })

/* Both triggers start out telling the tracer. A ledger is pinned memory, so few are `roomy`. */
MUST_CHECK bool faults_open(struct faults *faults, pid_t tid, struct governor *gov, int64_t now_ns,
			    bool roomy);
void faults_deinit(struct faults *faults);

static inline bool faults_running(const struct faults *faults)
{
	return faults->ledger_fd >= 0;
}

/* Reads the ledger. True if it had news. */
bool faults_drain(struct faults *faults);
/* After a drain, takes what a line seen now is owed for huge pages; 0 unless it is in a run. */
uint64_t faults_take_run(struct faults *faults);
void faults_after_trigger(struct fault_trigger *trigger, struct governor *gov, int64_t now_ns,
			  bool stopped);
/* Whether a restart would change nothing. */
bool faults_are_fresh(const struct faults *faults);
/* Goes back to the shortest period, so that even a small burst of faults finds its line. */
void faults_restart(struct faults *faults);
/* Has the next fault raise a trigger, if a run is under way in which no line has been seen. */
void faults_chase_run(struct faults *faults);
/* Drains. True when no fault has come since the last call. */
bool faults_rest(struct faults *faults);

static inline uint64_t faults_take(uint64_t *bytes)
{
	uint64_t taken = *bytes;

	*bytes = 0;
	return taken;
}
/* Noting every fault of a lasting storm would slow the thread by a tenth, so it notes fewer. */
void faults_watch_storm(struct faults *faults, int64_t now_ns);
/* For a thread that will not be watched until it runs again. */
void faults_end_storm(struct faults *faults);
