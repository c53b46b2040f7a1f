/*
 * Undoes an EINTR that only tracing caused. The kernel throws an ignored signal away unless the
 * thread is traced; then it wakes the thread for the tracer to see. Most calls start again by
 * themselves, but epoll_wait and a few others fail.
 *
 * Only a call that has done nothing yet is made again, by one change of the registers. Nothing is
 * left for the tracer to finish, so it may die at any moment.
 */
#pragma once

#include "daemon/ptrace/registers.h"

/* Whether a signal with no handler can make this system call fail, or end early. */
bool restart_call_is_fragile(long call);

/* Does nothing unless the stopped thread returns from such a failure, after waiting that long. */
void restart_if_interrupted(pid_t tid, int64_t waited_ns);
