/*
 * System calls, for the boot code and the agent's start alone. Those run on a thread that has just
 * been seen to have no seccomp filter. Any later call could be one that a filter kills for.
 */
#pragma once

#include "daemon/heap/agent/state.h"

#include <errno.h>
#include <linux/futex.h>
#include <time.h>

/* Takes up to six arguments. It returns minus the error, and leaves errno alone. */
#define SYSTEM_CALL(...) SYSTEM_CALL_WITH(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_WITH(number, a, b, c, d, e, f, ...) \
	machine_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define IS_ERROR(result) ((uint64_t)(result) > (uint64_t)-4096)

#define NAP_NS 200000

ALWAYS_INLINE void nap(void)
{
	// As a constant, this could end up outside the boot code.
	volatile struct timespec length;

	length.tv_sec = 0;
	length.tv_nsec = NAP_NS;
	SYSTEM_CALL(SYS_nanosleep, &length);
}

/* The futex calls below wake nobody. They fail where a look of the agent's own would crash. */
ALWAYS_INLINE long compare_in_kernel(uint64_t address, uint32_t value)
{
	uint32_t idle = 0;

	return SYSTEM_CALL(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &idle, value);
}

ALWAYS_INLINE bool is_there(uint64_t address, uint32_t value)
{
	return compare_in_kernel(address, value) >= 0;
}

ALWAYS_INLINE bool is_readable(uint64_t address)
{
	return compare_in_kernel(address, 0) != -EFAULT;
}

ALWAYS_INLINE bool is_writable(uint64_t address)
{
	uint32_t idle = 0;

	return SYSTEM_CALL(SYS_futex, &idle, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
			   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}
