/* Questions about processes as they are now. Without a daemon, a passing profd answers them. */
#pragma once

#include "cli/source/source.h"

struct snapshot_query {
	const char *kind;  /* "dump", "tasks" or "census" */
	json_t *options;   /* for the daemon's handler of that kind, or NULL; only lent */
	bool nonblocking;  /* never pause the process */
	bool subprocesses; /* with a pid: its descendants too */
};

/*
 * The caller owns *out_processes, an array with at least one answer: one for a pid, and one for
 * each Python process of a recording or unit. Beside the handler's members, each has "pid",
 * "command", "directory", "python", "uid", "own_root", "time_ns", "pauses", "paused_s" and
 * "longest_pause_s". All of it comes from the target, so trust no member to be there or of its
 * type. Processes that gave no answer, among others that did, are noted on standard error.
 */
MUST_CHECK bool snapshot_take(const struct selector *selector, const struct snapshot_query *query,
			      json_t **out_processes, struct error *err);
