/*
 * The queries that merge slices. Each one's rows are described here; numbers are 64 bits wide.
 *
 * Time is cut into pieces, of which each becomes a chunk. A piece is a number that rises with time,
 * and rows that start with one come in its order. Slices of a minute and longer ones are never in
 * the same piece, so that neither is spread over the other's time.
 */
#pragma once

#include "cli/fleet/schema.h"

/* The strings are SQL. */
struct question {
	struct server *server;
	const struct schema *schema;
	const char *condition;	  /* on a slice */
	uint32_t first_s, last_s; /* its `time` lies between these */
	uint32_t step_s;	  /* the length of a piece; 0 for a single one */
	const char *group;	  /* a string of a slice, which keeps rows apart; or NULL */
	const char *stack;	  /* what to make of `stack`, a row's hash; NULL for 0 */
	bool threads, tasks, endpoints, windows; /* their names keep rows apart */
	bool births;				 /* so does the piece in which their heaps began */
	bool request_stacks; /* the stacks in use are those of requests, and not of rows */
	uint64_t measured;
};

/* hosts, start_ns, end_ns, rate_hz, cores, and the measured columns as an array of names */
MUST_CHECK bool ask_survey(const struct question *question, struct reply *out, struct error *err);
/* For each minute: piece, start_ns, end_ns, hosts, their recorded ns in all, and each counter */
MUST_CHECK bool ask_minutes(const struct question *question, struct reply *out, struct error *err);
/* For each minute, in order: time_ns, slices, and the six sizes of a memory point */
MUST_CHECK bool ask_memory(const struct question *question, struct reply *out, struct error *err);
/*
 * piece, group, birth in seconds or 0, stack, thread's name, task, endpoint, windows, and each of
 * ask_columns(rule). MERGE_SUM stands for MERGE_MAX too. For the other rules, each process has one
 * slice's values.
 */
MUST_CHECK bool ask_rows(const struct question *question, enum column_merge rule, struct reply *out,
			 struct error *err);
uint64_t ask_columns(const struct question *question, enum column_merge rule);
/* piece, group, and the members of a heap state from since_ns on, over all of its processes */
MUST_CHECK bool ask_heaps(const struct question *question, struct reply *out, struct error *err);
/* piece, and the window_ fields in their order, for each name */
MUST_CHECK bool ask_windows(const struct question *question, struct reply *out, struct error *err);
/* One array of all endpoints. */
MUST_CHECK bool ask_endpoints(const struct question *question, struct reply *out,
			      struct error *err);
/*
 * The slowest first: start_ns, end_ns, unseen_ns, flags, host, pid, tid, thread's name, task,
 * endpoint, and the array of its parts. `condition` is SQL on `ended` and `endpoint`.
 */
MUST_CHECK bool ask_requests(const struct question *question, const char *condition, size_t limit,
			     struct reply *out, struct error *err);
/* hash, and an array of the hashes of its frames, root first */
MUST_CHECK bool ask_stacks(const struct question *question, struct reply *out, struct error *err);
/* hash, function, file, library, opcode, first line, line, offset */
MUST_CHECK bool ask_frames(const struct question *question, struct reply *out, struct error *err);
