/*
 * Forks below an ancestor that can become the tracer; daemon/collect/ancestor.h says why. A keeper
 * between the two is the parent, so the command notices nothing when a tracer ends or dies. The
 * keeper also adopts orphans, which thereby stay descendants.
 */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

struct lineage {
	int ancestor; /* the socket to give to the daemon */
	/* Gives each wait status of the command as an int, with a SIGCHLD. See relay.h. */
	int keeper;
};

#define LINEAGE_INIT ((struct lineage){ -1, -1 })

/* Returns the daemon at the other end of the socket if it needs a lineage, and otherwise 0. */
pid_t lineage_needed_by(int daemon_socket);
/* Returns twice, as fork does: *out_pid is 0 in the command. All signals must be blocked. */
MUST_CHECK bool lineage_fork(struct lineage *lineage, pid_t daemon, pid_t *out_pid,
			     struct error *err);
void lineage_deinit(struct lineage *lineage);
