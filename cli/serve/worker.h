/* A child process that makes one answer. Only a process with one thread may start them. */
#pragma once

#include "cli/serve/route.h"

struct worker {
	pid_t pid;
	int body_fd; /* a file in memory, which the caller owns: the answer, or why there is none */
};

MUST_CHECK bool worker_start(struct worker *out, const struct route *route, struct request request,
			     struct error *err);
/* Given what wait said of it: whether the body is an answer. If not, `err` says why. */
MUST_CHECK bool worker_result(const struct worker *worker, int wait_status, struct error *err);
