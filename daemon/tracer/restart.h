/*
 * Undoes an interruption that only tracing caused. The kernel throws an ignored signal away unless
 * the thread is traced; then it wakes the thread for the tracer to see. Most calls start again by
 * themselves, but epoll_wait and a few others fail with EINTR, and a long write ends short.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/ptrace/registers.h"

/* The calls that run on with changed arguments, by tid. */
struct restarts {
	struct map calls;
};

/* Whether a signal with no handler can make this system call fail. */
bool restart_may_be_needed(long call);
/* Whether the thread is returning from a call that was cut short, and that can be taken up again.
 */
bool restart_applies(pid_t tid, const struct registers *regs);
/* `asleep_ns` is no earlier than when the call began, so it never times out too soon. */
void restart_call(struct restarts *restarts, pid_t tid, const struct registers *regs,
		  int64_t asleep_ns, int64_t now_ns);

/* While this holds, resume the thread with PTRACE_SYSCALL and pass each such stop on. */
bool restart_is_active(const struct restarts *restarts, pid_t tid);
void restart_on_call_stop(struct restarts *restarts, pid_t tid);
/* At a stop: lets the interruption stand. */
void restart_cancel(struct restarts *restarts, pid_t tid);
/* The same, at the stop for a signal whose handler is about to run. */
void restart_before_handler(struct restarts *restarts, pid_t tid);
/* Whether a call that was taken up again would end short if the tracer left now. */
bool restarts_have_transfers(const struct restarts *restarts);
/* Asks for a stop of each thread whose call would return a wrong count without the tracer. */
bool restarts_interrupt_transfers(const struct restarts *restarts);
