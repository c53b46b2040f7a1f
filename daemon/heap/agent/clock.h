/*
 * The time, to a scheduler tick. The vDSO reads its coarse clocks from memory alone, whereas it
 * makes a system call for the fine ones wherever the processor's counter is not to be trusted.
 */
#pragma once

#include "daemon/heap/agent/state.h"

#include <time.h>

ALWAYS_INLINE int64_t read_clock_ns(clockid_t clock)
{
	typedef int (*clock_function)(clockid_t clock, struct timespec * out);
	struct timespec now = { 0 };

	REAL(clock_function, FUNCTION_CLOCK)(clock, &now);
	return now.tv_sec * MILLISECONDS(1000) + now.tv_nsec;
}

ALWAYS_INLINE int64_t monotonic_ns(void)
{
	return read_clock_ns(CLOCK_MONOTONIC_COARSE);
}

ALWAYS_INLINE int64_t wall_clock_ns(void)
{
	return read_clock_ns(CLOCK_REALTIME_COARSE);
}
