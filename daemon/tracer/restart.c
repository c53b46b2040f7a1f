#include "daemon/tracer/restart.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/stat.h>

#define EPOLL_TIMEOUT 3
#define KMSG_MINOR 11
/* A handler may leave by longjmp. */
#define HANDLER_MOST_STOPS 256

struct restart {
	enum {
		ABOUT_TO_ENTER,
		ENTERED,
		INTERRUPTED_AGAIN,
		/* Only with MACHINE_FORGETS_CALLS: see restart_before_handler. */
		IN_HANDLER,
		BACK_FROM_HANDLER,
	} state;
	struct registers interrupted; /* as the caller would have found them */
	int64_t deadline_ns;	      /* of an epoll_wait */
	unsigned handler_stops;
};

/* Those that signal(7) lists as failing after a stop, and that have done nothing when they do. */
static const long restartable_calls[] = {
	SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
	SYS_semtimedop, SYS_io_getevents, SYS_accept,	    SYS_accept4,	 SYS_connect,
	SYS_recvfrom,	SYS_recvmsg,	  SYS_recvmmsg,	    SYS_sendto,		 SYS_sendmsg,
	SYS_sendmmsg,	SYS_read,	  SYS_readv,	    SYS_write,		 SYS_writev,
};

/* The argument that is a transfer's buffer; its length follows. */
static size_t buffer_argument(const struct registers *regs)
{
	return registers_call(regs) == SYS_getrandom ? 0 : 1;
}

/* Only /dev/zero and its like fill a whole buffer unless a signal comes. */
static bool reads_endless_device(pid_t tid, const struct registers *regs)
{
	struct statx cached;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)registers_argument(regs, 0));
	// Without asking a network file system, which could keep the thread waiting.
	return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &cached) == 0 &&
	       S_ISCHR(cached.stx_mode) && cached.stx_rdev_major == MEM_MAJOR &&
	       cached.stx_rdev_minor != KMSG_MINOR;
}

static bool is_short_transfer(pid_t tid, const struct registers *regs)
{
	long done = registers_result(regs);

	if (done <= 0 || (uint64_t)done >= registers_argument(regs, buffer_argument(regs) + 1))
		return false;
	switch (registers_call(regs)) {
	case SYS_write:
	case SYS_sendto:
	case SYS_getrandom:
		return true;
	case SYS_read:
		return reads_endless_device(tid, regs);
	default:
		return false;
	}
}

bool restart_may_be_needed(long call)
{
	for (size_t i = 0; i < ARRAY_LEN(restartable_calls); i++)
		if (call == restartable_calls[i])
			return true;
	return false;
}

bool restart_applies(pid_t tid, const struct registers *regs)
{
	return registers_result(regs) == -EINTR ? restart_may_be_needed(registers_call(regs))
						: is_short_transfer(tid, regs);
}

static bool awaits_handler(const struct restart *restart)
{
	return restart && restart->state >= IN_HANDLER;
}

void restart_call(struct restarts *restarts, pid_t tid, const struct registers *regs,
		  int64_t asleep_ns, int64_t now_ns)
{
	if (awaits_handler(map_get(&restarts->calls, (uint64_t)tid)))
		return;
	AUTO(mem_release) struct restart *earlier = map_remove(&restarts->calls, (uint64_t)tid);
	long call = registers_call(regs), done = registers_result(regs);
	int timeout_ms = (int)registers_argument(regs, EPOLL_TIMEOUT);
	struct restart restart = { ABOUT_TO_ENTER, *regs,
				   .deadline_ns = earlier ? earlier->deadline_ns : 0 };
	struct registers again = *regs;

	if (done > 0) {
		size_t buffer = buffer_argument(regs);

		registers_set_argument(&again, buffer,
				       registers_argument(regs, buffer) + (uint64_t)done);
		registers_set_argument(&again, buffer + 1,
				       registers_argument(regs, buffer + 1) - (uint64_t)done);
	} else if ((call == SYS_epoll_wait || call == SYS_epoll_pwait) && timeout_ms > 0) {
		// With its whole timeout each time, a stream of signals would hold off every timer.
		if (!restart.deadline_ns)
			restart.deadline_ns = asleep_ns + timeout_ms * NS_PER_MS;
		int64_t left_ms = (restart.deadline_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS;

		registers_set_argument(&again, EPOLL_TIMEOUT,
				       (uint64_t)CLAMP(left_ms, 0, timeout_ms));
	}
	registers_repeat_call(&again);
	// A kernel that has forgotten the call does not turn it into EINTR for a handler either.
	if (registers_put(tid, &again) &&
	    (done > 0 || restart.deadline_ns || MACHINE_FORGETS_CALLS))
		map_put(&restarts->calls, (uint64_t)tid, xmemdup(&restart, sizeof(restart)));
}

bool restart_is_active(const struct restarts *restarts, pid_t tid)
{
	const struct restart *restart = map_get(&restarts->calls, (uint64_t)tid);

	return restart && restart->state != INTERRUPTED_AGAIN;
}

/* False once the thread is past the call that the handler interrupted. */
static bool follow_handler(struct restart *restart, const struct registers *regs)
{
	if (restart->state == BACK_FROM_HANDLER)
		return false;
	if (registers_for_unwinding(regs).sp == registers_for_unwinding(&restart->interrupted).sp)
		restart->state = BACK_FROM_HANDLER;
	return ++restart->handler_stops < HANDLER_MOST_STOPS;
}

void restart_on_call_stop(struct restarts *restarts, pid_t tid)
{
	struct restart *restart = map_get(&restarts->calls, (uint64_t)tid);
	struct registers regs;

	if (!restart || !registers_get(tid, &regs))
		return;
	if (awaits_handler(restart)) {
		if (!follow_handler(restart, &regs))
			free(map_remove(&restarts->calls, (uint64_t)tid));
		return;
	}
	if (restart->state == ABOUT_TO_ENTER) {
		restart->state = ENTERED;
		return;
	}
	// The caller gets its own arguments back, and the result of both parts together.
	long done = registers_result(&restart->interrupted), result = registers_result(&regs);

	registers_set_result(&restart->interrupted, done > 0 ? done + MAX(result, 0) : result);
	registers_put(tid, &restart->interrupted);
	restart->state = INTERRUPTED_AGAIN;
	// After an EINTR the stop for that signal comes next, and the deadline stands.
	if (!restart->deadline_ns || result != -EINTR)
		free(map_remove(&restarts->calls, (uint64_t)tid));
}

void restart_cancel(struct restarts *restarts, pid_t tid)
{
	AUTO(mem_release) struct restart *restart = map_remove(&restarts->calls, (uint64_t)tid);

	if (restart && restart->state == ABOUT_TO_ENTER)
		registers_put(tid, &restart->interrupted);
}

/*
 * Back from a handler, a thread shows the call and its EINTR again, but the kernel's copy of the
 * first argument is another call's. Nothing in the registers tells that from a new interruption, so
 * the thread's calls are followed until it has moved on.
 */
void restart_before_handler(struct restarts *restarts, pid_t tid)
{
	const struct restart *outer = map_get(&restarts->calls, (uint64_t)tid);
	struct restart restart = { .state = IN_HANDLER };

	if (outer && outer->state == IN_HANDLER)
		return;
	restart_cancel(restarts, tid);
	if (!MACHINE_FORGETS_CALLS || !registers_get(tid, &restart.interrupted) ||
	    !registers_hold_call(&restart.interrupted))
		return;
	registers_set_result(&restart.interrupted, -EINTR);
	map_put(&restarts->calls, (uint64_t)tid, xmemdup(&restart, sizeof(restart)));
}

bool restarts_have_transfers(const struct restarts *restarts)
{
	MAP_EACH(slot, &restarts->calls)
		if (registers_result(&((struct restart *)slot->value)->interrupted) > 0)
			return true;
	return false;
}

bool restarts_interrupt_transfers(const struct restarts *restarts)
{
	bool any = false;

	MAP_EACH(slot, &restarts->calls)
		if (registers_result(&((struct restart *)slot->value)->interrupted) > 0)
			any |= ptrace(PTRACE_INTERRUPT, (pid_t)slot->key, 0, 0) == 0;
	return any;
}
