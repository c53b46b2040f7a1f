/* Questions about processes as they are now. Without a daemon, a passing profd answers them. */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/source/source.h"

struct snapshot_query {
	enum snapshot_kind kind;
	json_t *options;   /* for the daemon's handler of that kind, or NULL; only lent */
	bool nonblocking;  /* never pause the process */
	bool subprocesses; /* with a pid: its descendants too */
};

/*
 * The caller owns *out_processes, which has at least one answer: one for a pid, and one for each
 * Python process of a recording or unit. Processes that gave no answer, among others that did, are
 * noted on standard error.
 */
MUST_CHECK bool snapshot_take(const struct selector *selector, const struct snapshot_query *query,
			      snapshot_vec *out_processes, struct error *err);
