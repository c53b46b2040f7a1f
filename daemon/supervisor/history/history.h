/*
 * Rolls history up and keeps it within its limits. Once a minute a pass merges what is due, then
 * deletes what is too old or too much, in steps short enough for clients not to notice.
 */
#pragma once

#include "daemon/supervisor/history/merger.h"
#include "daemon/supervisor/history/retention.h"

/* All zeroes is a new one. */
struct history {
	int64_t next_ns; /* monotonic: when the next step is due */
	int64_t done_id; /* this pass has merged the recordings up to this one */
	struct run run;
	struct merger *merger;
	int64_t failed_id; /* of the sum that last could not be made */
	unsigned failures;
	int64_t yield_until_ns; /* deleting waits for calls in progress, until then at most */
	struct retention retention;
};

void history_step(struct history *history, struct registry *registry, struct round *round);
void history_deinit(struct history *history);
