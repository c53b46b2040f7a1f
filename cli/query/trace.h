/*
 * A profile's steps as nested spans of time, on a track for each thread and each task.
 *
 * A call lasts for as long as consecutive steps show its function under the same lines of the same
 * callers, so calls from one line with no sample between them are one span. A named window lies
 * inside the calls that last through it, and around those that were made in it. So does an
 * endpoint.
 */
#pragma once

#include "cli/model/recording.h"
#include "cli/query/filter.h"

#define TRACE_CAVEAT                                                                           \
	"times are to the sampling interval: shorter calls are missed, and repeated ones may " \
	"merge"

enum span_kind {
	SPAN_CALL,
	SPAN_WINDOW,
	SPAN_ENDPOINT,
};

/* Their names in JSON. */
extern const char *const span_kind_names[];

struct trace_span {
	int64_t start_ns, end_ns;
	int64_t wait_ns, await_ns; /* of that: off the CPU; suspended, as a task */
	uint32_t depth;
	uint32_t what;	   /* of a call, a function; otherwise a string */
	int32_t call_line; /* in the caller; 0 if there is none */
	enum span_kind kind;
};

struct track {
	uint32_t thread;     /* as it was last seen; of a task, its loop's */
	uint32_t task_name;  /* string */
	uint64_t task;	     /* 0 for a thread */
	size_t first, count; /* its spans */
};

struct trace {
	struct profile profile;	      /* that the ids are of */
	VEC(struct track) tracks;     /* by process; threads, and then tasks in order of start */
	VEC(struct trace_span) spans; /* in order of start, callers first */
};

void trace_init(struct trace *trace, const struct profile *profile, const struct filter *filter);
void trace_deinit(struct trace *trace);
/* Fails, and says what to run, if the trace of the profile `whole` is empty. */
MUST_CHECK bool trace_check(const struct trace *trace, const struct profile *whole,
			    const struct recording *recording, struct error *err);

/* The caller frees it: "MainThread", or "Task-7 (fetch)". */
char *trace_track_name(const struct trace *trace, const struct track *track);
const char *trace_span_name(const struct trace *trace, const struct trace_span *span);
