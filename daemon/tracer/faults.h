/*
 * The pages that a thread touches for the first time.
 *
 * A *ledger* event notes every fault and its page size, so the bytes are counted, not estimated.
 * Every so many faults a *trigger* fires, and the bytes since the last one go to the line it finds.
 * Huge pages are too few and too heavy for that: they are followed as runs of neighbouring
 * addresses, and a run goes to the line that was seen inside it.
 */
#pragma once

#include "daemon/tracer/governor.h"
#include "daemon/tracer/perf.h"

struct faults {
	int user_fd, kernel_fd, ledger_fd; /* -1 when closed */
	struct perf_ring ring;

	int64_t period;	     /* faults from one trigger to the next, before jitter */
	bool first;	     /* no trigger has come yet, and the period is a random part of that */
	uint64_t user_bytes; /* owed to the next user trigger */
	uint64_t kernel_bytes;	     /* and to the next kernel one */
	uint64_t seen, seen_at_rest; /* faults so far, and at the last faults_rest */

	uint64_t run_address; /* of the latest huge page */
	uint64_t run_bytes;   /* of its run, and not charged yet */
	bool run_seen;	      /* a line has been seen inside it */
	bool in_run;	      /* the latest fault of any size lay in it */
	uint64_t tail_bytes;  /* of earlier runs, owed to the line seen inside them */
	uint64_t stray_bytes; /* of earlier runs in which none was seen */
};

#define FAULTS_INIT ((struct faults){ .user_fd = -1, .kernel_fd = -1, .ledger_fd = -1 })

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
void faults_after_trigger(struct faults *faults, struct governor *gov, int64_t now_ns,
			  bool stopped);
/* Shortens a period that a past storm of faults has left too long. */
void faults_catch_up(struct faults *faults, struct governor *gov, int64_t now_ns);
/* Drains, and has the next fault raise a trigger if a run is under way in which no line has been
 * seen. */
void faults_chase_run(struct faults *faults);
/* A few times a second. True when no fault has come since the last call. */
bool faults_rest(struct faults *faults);

static inline uint64_t faults_take(uint64_t *bytes)
{
	uint64_t taken = *bytes;

	*bytes = 0;
	return taken;
}
