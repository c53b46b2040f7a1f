/* The call graph of a profile: functions, and the calls between them. */
#pragma once

#include "cli/query/metric.h"
#include "common/profile/profile.h"

/* A sample counts once in a total, however often recursion repeats the function or the call. */
struct graph_time {
	uint64_t own_ns, total_ns;
	const struct row *last_sample;
};

struct graph_call {
	uint32_t caller, callee; /* functions; NO_CALLER calls the root of each stack */
	struct graph_time time;	 /* the callee's, under this caller */
};

struct graph {
	struct graph_time *functions; /* by id; the total is 0 for one that is in no sample */
	VEC(struct graph_call) calls; /* in order of callee */
	uint64_t total_ns;
};

void graph_init(struct graph *graph, const struct profile *profile, enum mode mode);
void graph_deinit(struct graph *graph);
