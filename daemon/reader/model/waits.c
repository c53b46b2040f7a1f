#include "daemon/reader/model/waits.h"

#include "common/base/clock.h"
#include "daemon/arch/machine.h"
#include "daemon/python/states.h"

#include <fcntl.h>
#include <linux/futex.h>

#define REFRESH_AFTER_NS NS_PER_S
/* Nothing is mapped this low, so a smaller argument is a number. */
#define LOWEST_ADDRESS 4096

_Static_assert(COLUMN_CHILD_WAIT - COLUMN_GIL_WAIT == WAIT_CHILD - WAIT_GIL,
	       "the reasons are in the order of their columns");

const char *const wait_reason_names[WAIT_REASON_COUNT] = {
	[WAIT_UNKNOWN] = "unknown", [WAIT_GIL] = "gil",	      [WAIT_SLEEP] = "sleep",
	[WAIT_LOCK] = "lock",	    [WAIT_SOCKET] = "socket", [WAIT_DISK] = "disk",
	[WAIT_CHILD] = "child",
};

void gils_refresh(struct gils *gils, const struct objects *objects, int64_t now_ns)
{
	address_vec interpreters = { 0 };

	if (gils->read_ns && now_ns - gils->read_ns < REFRESH_AFTER_NS)
		return;
	gils->read_ns = now_ns;
	gils->bytes = objects->python->offsets.gil_bytes;
	// The last samples of a process that has gone still need the old list.
	if (states_interpreters(objects, &interpreters) && interpreters.len) {
		gils->starts.len = 0;
		gils->are_several = false;
		VEC_EACH(interp, &interpreters) {
			raddr_t gil = states_gil(objects, *interp);

			if (!gil)
				continue;
			vec_push(&gils->starts, gil);
			gils->are_several |= gil != gils->starts.items[0];
		}
	}
	vec_deinit(&interpreters);
}

void gils_deinit(struct gils *gils)
{
	vec_deinit(&gils->starts);
}

static enum wait_reason reason_of_futex(raddr_t word, const struct gils *gils)
{
	VEC_EACH(start, &gils->starts)
		if (word - *start < gils->bytes)
			return WAIT_GIL;
	return WAIT_LOCK;
}

/* A timed call that was interrupted goes on under another number, with its old arguments. */
static int64_t call_of(const struct captured_wait *wait)
{
	const uint64_t *arguments = wait->arguments;

	if (wait->call != SYS_restart_syscall)
		return wait->call;
	if (arguments[0] < LOWEST_ADDRESS)
		return SYS_clock_nanosleep;
	if (!arguments[1] || arguments[1] >= LOWEST_ADDRESS)
		return SYS_nanosleep;
	if (arguments[1] == FUTEX_WAIT_PRIVATE ||
	    (((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
	     (uint32_t)arguments[5] == FUTEX_BITSET_MATCH_ANY))
		return SYS_futex;
	return SYS_poll;
}

/* The kernel sleeps uninterruptibly on storage, but also on its own locks. */
static enum wait_reason reason_of_deep_sleep(int64_t call)
{
	switch (call) {
	case SYS_vfork:
	case SYS_clone:
	case SYS_clone3:
		return WAIT_CHILD;
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
	case SYS_madvise:
	case SYS_brk:
	case SYS_futex:
	case SYS_ioctl:
		return WAIT_UNKNOWN;
	default:
		return WAIT_DISK;
	}
}

/* A regular file never makes its reader sleep lightly, so a call on a descriptor is no disk's. */
static const enum wait_reason plain_reasons[] = {
	[SYS_nanosleep] = WAIT_SLEEP,	 [SYS_clock_nanosleep] = WAIT_SLEEP,
	[SYS_pause] = WAIT_SLEEP,	 [SYS_rt_sigsuspend] = WAIT_SLEEP,
	[SYS_flock] = WAIT_LOCK,	 [SYS_rt_sigtimedwait] = WAIT_SLEEP,
	[SYS_semop] = WAIT_LOCK,	 [SYS_semtimedop] = WAIT_LOCK,
	[SYS_msgrcv] = WAIT_LOCK,	 [SYS_msgsnd] = WAIT_LOCK,
	[SYS_mq_timedsend] = WAIT_LOCK,	 [SYS_mq_timedreceive] = WAIT_LOCK,
	[SYS_read] = WAIT_SOCKET,	 [SYS_write] = WAIT_SOCKET,
	[SYS_readv] = WAIT_SOCKET,	 [SYS_writev] = WAIT_SOCKET,
	[SYS_recvfrom] = WAIT_SOCKET,	 [SYS_sendto] = WAIT_SOCKET,
	[SYS_recvmsg] = WAIT_SOCKET,	 [SYS_sendmsg] = WAIT_SOCKET,
	[SYS_recvmmsg] = WAIT_SOCKET,	 [SYS_sendmmsg] = WAIT_SOCKET,
	[SYS_accept] = WAIT_SOCKET,	 [SYS_accept4] = WAIT_SOCKET,
	[SYS_connect] = WAIT_SOCKET,	 [SYS_sendfile] = WAIT_SOCKET,
	[SYS_splice] = WAIT_SOCKET,	 [SYS_epoll_wait] = WAIT_SOCKET,
	[SYS_epoll_pwait] = WAIT_SOCKET, [SYS_epoll_pwait2] = WAIT_SOCKET,
	[SYS_open] = WAIT_SOCKET,	 [SYS_openat] = WAIT_SOCKET,
	[SYS_io_getevents] = WAIT_DISK,	 [SYS_io_pgetevents] = WAIT_DISK,
	[SYS_wait4] = WAIT_CHILD,	 [SYS_waitid] = WAIT_CHILD,
};

enum wait_reason wait_reason_of(const struct captured_wait *wait, const struct gils *gils)
{
	const uint64_t *arguments = wait->arguments;
	int64_t call = call_of(wait);

	if (wait->state == 'D')
		return reason_of_deep_sleep(call);
	if (wait->state != 'S')
		return WAIT_UNKNOWN;
	switch (call) {
	case SYS_futex:
		return reason_of_futex(arguments[0], gils);
	case SYS_fcntl:
		return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW
			       ? WAIT_LOCK
			       : WAIT_UNKNOWN;
	// Up to 3.10, time.sleep is a select on nothing.
	case SYS_select:
	case SYS_pselect6:
		return (int)arguments[0] ? WAIT_SOCKET : WAIT_SLEEP;
	case SYS_poll:
	case SYS_ppoll:
		return (int)arguments[1] ? WAIT_SOCKET : WAIT_SLEEP;
	default:
		return (uint64_t)call < ARRAY_LEN(plain_reasons) ? plain_reasons[call]
								 : WAIT_UNKNOWN;
	}
}

enum column_id wait_reason_column(enum wait_reason reason)
{
	return COLUMN_GIL_WAIT + (reason - WAIT_GIL);
}
