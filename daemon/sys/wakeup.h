/*
 * How a tracer or an inspector sleeps. Nearly all that it waits for comes as a signal: SIGCHLD for
 * a stop, NOTICE_SIGNAL for a perf event, SIGIO for a socket and SIGALRM for its own timer.
 */
#pragma once

#include "common/base/error.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>

struct wakeup {
	sigset_t signals;
	int signal_fd;
	timer_t timer;
	int64_t timer_ns; /* when the timer goes off; 0 once it has */
};

/*
 * Blocks those signals. A stopped thread waits for this process, so it also asks the scheduler for
 * prompt wake-ups, and takes all the descriptors that it may have.
 */
MUST_CHECK bool wakeup_init(struct wakeup *wakeup, struct error *err);

/*
 * Returns the next signal, or 0 if one of the descriptors became readable or `due_ns` had passed
 * already. `fds` has room for one more than `fd_count`.
 */
int wakeup_wait(struct wakeup *wakeup, int64_t now_ns, int64_t due_ns, struct pollfd *fds,
		size_t fd_count, siginfo_t *out);
