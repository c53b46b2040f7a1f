#include "cli/query/change.h"

#include <math.h>

/* How often two runs of the same thing may show some row as changed. */
#define FALSE_ALARM_RATE 0.02

struct change change_of(double before, double after, double error, double errors)
{
	return (struct change){ .rates = { before, after },
				.error = error,
				.noise = errors * error,
				.ratio = after == before ? 0 : (after - before) / fabs(before),
				.significant = fabs(after - before) > errors * error };
}

double change_errors_needed(size_t tries)
{
	return fmax(FEWEST_ERRORS, sqrt(2 * log((double)(tries + 1) / FALSE_ALARM_RATE)));
}

bool change_allow_for_load(struct change *elapsed, double more_queued_ns)
{
	double moved = change_difference(elapsed);

	if (more_queued_ns * moved > 0)
		elapsed->noise += fabs(more_queued_ns);
	bool explains = elapsed->significant && fabs(moved) <= elapsed->noise;

	elapsed->significant &= !explains;
	return explains;
}
