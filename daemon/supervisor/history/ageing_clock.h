/*
 * The time from which the age of history is reckoned. It is the wall clock, but does not leap ahead
 * with it: a clock that is wrong for a while must not make everything old. Once a leap has lasted,
 * this clock catches up by a minute each second.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set `reached_ns` to the last time that was believed, and leave the rest zero. */
struct ageing_clock {
	int64_t reached_ns;
	int64_t uptime_ns; /* of the last reading */
	bool is_behind;
};

/* `uptime_ns` comes from a clock that nobody can set. The result is never past `wall_ns`. */
int64_t ageing_clock_read(struct ageing_clock *clock, int64_t wall_ns, int64_t uptime_ns);
