#include "cli/query/throttling.h"

#include "common/base/units.h"

/* Waits for a CPU are worth a note from this part of the CPU time, and of the time recorded. */
#define NOTEWORTHY_OF_CPU 0.2
#define NOTEWORTHY_OF_TIME 0.05

double throttling_share(const struct profile *profile)
{
	return (double)profile->counters[COUNTER_THROTTLED_PERIODS] /
	       (double)MAX(profile->counters[COUNTER_QUOTA_PERIODS], 1);
}

double throttling_quota_cores(const struct profile *profile)
{
	return (double)profile->counters[COUNTER_THROTTLED_MILLICORES] / 1000 /
	       (double)MAX(profile->counters[COUNTER_THROTTLED_PERIODS], 1);
}

char *throttling_rule_out(const struct answer *answer)
{
	const struct profile *whole = answer->whole;
	uint64_t waited_ns = answer->table.sums.total[COLUMN_CPU_WAIT];

	// The heading tells of throttling. A busy machine is common, so it is told only if asked.
	if (whole->counters[COUNTER_THROTTLED_PERIODS] ||
	    (answer->query.mode != MODE_WALL && answer->query.sort != COLUMN_CPU_WAIT) ||
	    (double)waited_ns <=
		    NOTEWORTHY_OF_CPU * (double)mode_ns(MODE_CPU, answer->table.sums.total) ||
	    (double)waited_ns <= NOTEWORTHY_OF_TIME * (double)profile_duration_ns(whole))
		return NULL;
	return xasprintf("threads waited %s for a CPU. No quota was seen to throttle them, so the "
			 "CPUs were busy",
			 units_duration((int64_t)MIN(waited_ns, INT64_MAX)).text);
}
