/* One figure on the two sides of a comparison, and whether its difference is more than noise. */
#pragma once

#include "cli/query/twins.h"

/* No difference counts that is within so many standard errors. */
#define FEWEST_ERRORS 3.0

struct change {
	double rates[SIDE_COUNT]; /* in the column's unit; per second, run or window for a flow */
	double error;		  /* the standard error of their difference */
	double noise;		  /* the largest difference that chance explains */
	double ratio;		  /* 1 is doubled; infinite for a new row */
	bool significant;
};

/* It is significant past `errors` times the standard error. */
struct change change_of(double before, double after, double error, double errors);
/* How many standard errors make a change, where chance has so many tries. */
double change_errors_needed(size_t tries);
/* A busier machine is no fault of the program. True if that is all there is to the change. */
bool change_allow_for_load(struct change *elapsed, double more_queued_ns);

static inline double change_difference(const struct change *change)
{
	return change->rates[SIDE_AFTER] - change->rates[SIDE_BEFORE];
}
