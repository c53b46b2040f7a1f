#include "daemon/tracer/restart.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <errno.h>
#include <sys/syscall.h>

/* The kernel's own code for "start again, unless a handler runs", in which case it is EINTR. */
#define ERESTARTNOHAND 514

/* Those that signal(7) lists as failing after a stop, and that have done nothing when they do. */
static const long restartable_calls[] = {
	SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
	SYS_semtimedop, SYS_io_getevents, SYS_accept,	    SYS_accept4,	 SYS_connect,
	SYS_recvfrom,	SYS_recvmsg,	  SYS_recvmmsg,	    SYS_sendto,		 SYS_sendmsg,
	SYS_sendmmsg,	SYS_read,	  SYS_readv,	    SYS_write,		 SYS_writev,
};

bool restart_applies(const struct registers *regs)
{
	if (registers_result(regs) != -EINTR)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(restartable_calls); i++)
		if (registers_call(regs) == restartable_calls[i])
			return true;
	return false;
}

void restart_call(struct restart *restart, pid_t tid, const struct registers *regs,
		  int64_t asleep_ns, int64_t now_ns)
{
	long call = registers_call(regs), timeout = registers_fourth_argument(regs);

	registers_set_result(tid, -ERESTARTNOHAND);
	if (!restart || (call != SYS_epoll_wait && call != SYS_epoll_pwait) || (int)timeout <= 0)
		return;
	// With its whole timeout each time, a stream of ignored signals would hold off every timer.
	if (!restart->deadline_ns)
		restart->deadline_ns = asleep_ns + (int)timeout * NS_PER_MS;
	int64_t left_ms = (restart->deadline_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS;

	restart->active = true;
	restart->entered = false;
	restart->timeout = timeout;
	registers_set_fourth_argument(tid, CLAMP(left_ms, 0, (int)timeout));
}

void restart_on_call_stop(struct restart *restart, pid_t tid)
{
	struct registers regs;

	if (!restart->active)
		return;
	if (!restart->entered) {
		restart->entered = true;
		return;
	}
	int64_t deadline_ns = restart->deadline_ns;

	restart_cancel(restart, tid);
	// Interrupted again: the stop for that signal comes next, and the deadline stands.
	if (registers_get(tid, &regs) && registers_result(&regs) == -EINTR)
		restart->deadline_ns = deadline_ns;
}

void restart_cancel(struct restart *restart, pid_t tid)
{
	if (restart->active)
		registers_set_fourth_argument(tid, restart->timeout);
	*restart = (struct restart){ 0 };
}
