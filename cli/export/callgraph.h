/* The call graph of a profile: functions, and the calls between them. */
#pragma once

#include "cli/query/metric.h"
#include "common/profile/profile.h"

/* What a format calls NO_CALLER, when it needs one function above all the others. */
#define CALLGRAPH_ROOT_NAME "<all threads>"

/* A sample counts once in a total, however often recursion repeats the function or the call. */
struct graph_amount {
	uint64_t own, total;
	const struct row *last_sample;
};

struct graph_call {
	uint32_t caller, callee;    /* functions; NO_CALLER calls the root of each stack */
	int32_t line;		    /* of the caller; 0 unless calls are told apart by line */
	struct graph_amount amount; /* the callee's, under this caller */
	/* The part in which the callee was not yet on the stack. These add up to its total. */
	uint64_t outermost;
};

struct callgraph {
	struct graph_amount *functions; /* by id; the total is 0 for one that is in no sample */
	VEC(struct graph_call) calls;	/* in order of callee */
	uint64_t total;
};

void callgraph_init(struct callgraph *graph, const struct profile *profile, metric_id metric,
		    bool by_line);
void callgraph_deinit(struct callgraph *graph);
