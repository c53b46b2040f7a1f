/*
 * Undoes an EINTR that only tracing caused. The kernel throws an ignored signal away unless the
 * thread is traced; then it wakes the thread for the tracer to see, and a few calls, epoll_wait
 * above all, fail where others start again.
 */
#pragma once

#include "daemon/tracer/registers.h"

/* An epoll_wait that was started again with what was left of its timeout. */
struct restart {
	bool active;
	bool entered;
	long timeout; /* the caller's own argument, to be put back */
	int64_t deadline_ns;
};

/* Whether the thread is returning EINTR from a call that is safe to start again. */
bool restart_applies(const struct registers *regs);
/* `asleep_ns` is no earlier than when the call began, so it never times out too soon. */
void restart_call(struct restart *restart, pid_t tid, const struct registers *regs,
		  int64_t asleep_ns, int64_t now_ns);
/* While `active`, resume the thread with PTRACE_SYSCALL and call this at each such stop. */
void restart_on_call_stop(struct restart *restart, pid_t tid);
/* Gives the call its own timeout back, as before a signal handler runs. */
void restart_cancel(struct restart *restart, pid_t tid);
