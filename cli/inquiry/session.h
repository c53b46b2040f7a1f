/* A stretch of sampling for `record`: in a recording of its own, or borrowed from one that runs. */
#pragma once

#include "cli/model/recording.h"
#include "common/base/error.h"

#include <signal.h>
#include <stdint.h>

struct session {
	/* What is asked for: a pid, or else a command. */
	const char *socket;
	int32_t pid; /* of a command, once it runs */
	char **command;
	int64_t rate_hz, duration_ns; /* a duration of 0 has no end */
	bool children, timeline, nonblocking, native;

	struct recording *recording;
	char *listed_socket; /* where a user with two daemons has the recording; or NULL */
	bool owned;
	pid_t runner;		    /* `profd run`, while it lives */
	int64_t since_ns, until_ns; /* of a borrowed one */
	sigset_t stop_signals, old_mask;
};

MUST_CHECK bool session_start(struct session *session, struct error *err);
/* Until the time is up, the process exits, or a signal asks; then has the last samples stored. */
MUST_CHECK bool session_finish(struct session *session, struct error *err);
/* Ends a command that still runs, as py-spy does. */
void session_deinit(struct session *session);
