#include "daemon/ptrace/restart.h"

#include "common/base/clock.h"

#include <errno.h>

#define EPOLL_TIMEOUT 3

/* Those that signal(7) lists as failing after a stop, and that have done nothing when they do. */
static const long restartable_calls[] = {
	SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
	SYS_semtimedop, SYS_io_getevents, SYS_accept,	    SYS_accept4,	 SYS_connect,
	SYS_recvfrom,	SYS_recvmsg,	  SYS_recvmmsg,	    SYS_sendto,		 SYS_sendmsg,
	SYS_sendmmsg,	SYS_read,	  SYS_readv,	    SYS_write,		 SYS_writev,
};

static bool is_restartable(long call)
{
	for (size_t i = 0; i < ARRAY_LEN(restartable_calls); i++)
		if (call == restartable_calls[i])
			return true;
	return false;
}

bool restart_call_is_fragile(long call)
{
	return is_restartable(call) || call == SYS_sendfile || call == SYS_splice;
}

void restart_if_interrupted(pid_t tid, int64_t waited_ns)
{
	struct registers regs;

	if (!registers_get(tid, &regs) || registers_result(&regs) != -EINTR ||
	    !is_restartable(registers_call(&regs)))
		return;
	long call = registers_call(&regs);
	int timeout_ms = (int)registers_argument(&regs, EPOLL_TIMEOUT);

	// With its whole timeout again, an event loop would run its timers late. The register stays
	// changed, which is safe: any function of the C library may change it.
	if ((call == SYS_epoll_wait || call == SYS_epoll_pwait) && timeout_ms > 0)
		registers_set_argument(&regs, EPOLL_TIMEOUT,
				       (uint64_t)MAX(timeout_ms - waited_ns / NS_PER_MS, 0));
	registers_repeat_call(&regs);
	registers_put(tid, &regs);
}
