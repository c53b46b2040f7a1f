/*
 * A profile over time, for a page that adds up any part of it by itself.
 *
 * Time is divided into slots of one round length, which are cut at marks. A chunk belongs to the
 * slot that holds its middle, as it does to a period, so a run of slots is what a report on that
 * time would read. The length is the shortest at which the series stays small enough to mail.
 */
#pragma once

#include "cli/export/export.h"
#include "cli/export/series_windows.h"

/* One number of one row. */
struct series_cell {
	uint32_t row, column;
	uint64_t value;
};

struct series_slot {
	struct span bounds;
	VEC(struct span) spans;
	VEC(struct heap_state) heaps;
	VEC(struct memory_point) memory;
	series_window_vec windows;
	VEC(struct series_cell) cells; /* in order of column, and then of row */
	uint64_t counters[COUNTER_COUNT], measured;
	double host_ns; /* for a fleet: the recorded time of all its hosts; otherwise 0 */
};

struct series {
	int64_t step_ns;
	/*
	 * The tables that the slots refer to, with all events, requests and deaths. Its rows
	 * are every pair of stack and thread that occurs, without opcodes and without numbers.
	 */
	struct profile book;
	VEC(struct series_slot) slots;
};

/* Reads the job's chunks again. All zeroes may be given to series_deinit. */
MUST_CHECK bool series_load(struct series *out, const struct export_job *job, struct error *err);
void series_deinit(struct series *series);
