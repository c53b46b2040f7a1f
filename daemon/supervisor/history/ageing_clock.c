#include "daemon/supervisor/history/ageing_clock.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#define CATCH_UP_SPEED 60
/* A correction this small is no leap. */
#define TOLERANCE_NS (10 * NS_PER_S)

int64_t ageing_clock_read(struct ageing_clock *clock, int64_t wall_ns, int64_t uptime_ns)
{
	int64_t elapsed_ns = clock->uptime_ns ? uptime_ns - clock->uptime_ns : 0;
	int64_t furthest_ns =
		clock->reached_ns + elapsed_ns * (clock->is_behind ? CATCH_UP_SPEED : 1);

	clock->uptime_ns = uptime_ns;
	clock->is_behind = wall_ns > furthest_ns + TOLERANCE_NS;
	// A wall clock that is set back leaves this one where it is, or its return would be a leap.
	clock->reached_ns = MAX(clock->reached_ns, clock->is_behind ? furthest_ns : wall_ns);
	return MIN(clock->reached_ns, wall_ns);
}
