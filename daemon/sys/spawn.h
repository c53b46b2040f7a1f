/* Starts this program again, so that the new process inherits nothing by accident. */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

#define SPAWN_MAX_FDS 2
#define SPAWN_SELF "/proc/self/exe"

struct spawn {
	const char *const *arguments; /* from argv[0] to a NULL */
	int fds[SPAWN_MAX_FDS];	      /* become 3 and up; they stay the caller's too */
	size_t fd_count;
	int log_fd;    /* becomes standard error; input and output are /dev/null */
	bool detached; /* in a session of its own, and not our child */
};

/*
 * The process has default signal handling, its own process group, / as its folder, and of the
 * environment only PROFD_DEBUG and the sanitizers' variables. A detached one also keeps those that
 * name the user's folders, and its pid is given as 0.
 */
MUST_CHECK bool spawn_self(const struct spawn *spawn, pid_t *out_pid, struct error *err);
/* Turns the calling process into such a one, which runs that copy of profd. */
_Noreturn void spawn_become(const struct spawn *spawn, const char *program);
