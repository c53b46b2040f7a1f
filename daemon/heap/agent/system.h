/*
 * System calls, for the boot code and the agent's start alone. Those run on a thread whose seccomp
 * filters have just been seen to allow all of calls.h. By any later time, the thread could have a
 * filter that kills for a call.
 */
#pragma once

#include "daemon/heap/agent/calls.h"
#include "daemon/heap/agent/state.h"

#include <errno.h>
#include <time.h>

#define X(name, may_fail, call, first, second, third, fourth, fifth, sixth)                   \
	ALWAYS_INLINE long system_##name(uint64_t a, uint64_t b, uint64_t c)                  \
	{                                                                                     \
		return machine_call(SYS_##call, (long)(first), (long)(second), (long)(third), \
				    (long)(fourth), (long)(fifth), (long)(sixth));            \
	}
AGENT_CALLS(X)
#undef X
#pragma GCC poison machine_call

/* Takes a row's name and its `a`, `b` and `c`. It returns minus the error, and leaves errno alone.
 */
#define SYSTEM_CALL(...) SYSTEM_CALL_WITH(__VA_ARGS__, 0, 0, 0, 0)
#define SYSTEM_CALL_WITH(name, a, b, c, ...) \
	system_##name((uint64_t)(a), (uint64_t)(b), (uint64_t)(c))
#define IS_ERROR(result) ((uint64_t)(result) > (uint64_t)-4096)

#define NAP_NS 200000

/* This is a wait that nobody ends, since a filter that allows futex may well forbid nanosleep. */
ALWAYS_INLINE void nap(void)
{
	// As a constant, this could end up outside the boot code.
	volatile struct timespec length;
	uint32_t idle = 0;

	length.tv_sec = 0;
	length.tv_nsec = NAP_NS;
	SYSTEM_CALL(wait_on_zero, &idle, &length);
}

/* The futex calls below wake nobody. They fail where a look of the agent's own would crash. */
ALWAYS_INLINE long compare_in_kernel(uint64_t address, uint32_t value)
{
	uint32_t idle = 0;

	return SYSTEM_CALL(compare_word, address, &idle, value);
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

	return SYSTEM_CALL(add_zero_to_word, &idle, address) >= 0;
}
