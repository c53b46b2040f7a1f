#include "cli/query/gate.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#include <math.h>

/* A row below this part of the total is no regression, however much it grew. */
#define MATTERS_ABOVE_SHARE 0.01
/* The true difference is above the one seen by more than this only once in 40 times. */
#define BOUND_ERRORS 2.0
/* Advice aims at this many errors within the limit, so that an unchanged program then passes. */
#define ADVISED_ERRORS 4.0
#define ADVISED_LEAST_FACTOR 2.0
/* A column that stays empty for this long has not risen. */
#define EMPTY_ENOUGH_S 10.0

const char *const gate_outcome_names[GATE_OUTCOME_COUNT] = {
	[GATE_PASSED] = "passed",
	[GATE_FAILED] = "failed",
	[GATE_UNDECIDED] = "undecided",
};

static bool shows_rise(const struct change *change, double limit)
{
	return change->significant && change->ratio > limit;
}

/* More time without a line may be a change in sampling. If it is new time, the total shows it. */
static bool row_matters(const struct contrast *contrast, const struct contrast_row *row)
{
	return !text_equal(contrast_function(contrast, row), FRAME_UNKNOWN) &&
	       row->change.rates[SIDE_AFTER] >=
		       MATTERS_ABOVE_SHARE * contrast->total.change.rates[SIDE_AFTER];
}

static struct gate find_rise(const struct contrast *contrast, double limit)
{
	VEC_EACH(row, &contrast->rows)
		if (shows_rise(&row->change, limit) && row_matters(contrast, row))
			return (struct gate){ GATE_FAILED, &row->change, .row = row };
	if (shows_rise(&contrast->elapsed, limit))
		return (struct gate){ GATE_FAILED, .rise = &contrast->elapsed };
	VEC_EACH(window, &contrast->windows)
		if (shows_rise(&window->elapsed, limit))
			return (struct gate){ GATE_FAILED, &window->elapsed,
					      .window = window->name };
	if (shows_rise(&contrast->total.change, limit))
		return (struct gate){ GATE_FAILED, .rise = &contrast->total.change };
	return (struct gate){ .outcome = GATE_PASSED };
}

/* The change's standard error if a rise of more than `allowed` may hide in it; otherwise 0. */
static double doubt_in(const struct change *change, double allowed)
{
	return change_difference(change) + BOUND_ERRORS * change->error > allowed ? change->error
										  : 0;
}

static struct gate undecided(double seconds)
{
	return (struct gate){ GATE_UNDECIDED, .seconds_needed = isfinite(seconds) ? seconds : 0 };
}

/* The noise of measured time is fixed, so a run that is twice as long halves its share. */
static struct gate rule_out_in_runs(const struct contrast *contrast, double limit)
{
	const struct change *total = &contrast->total.change, *elapsed = &contrast->elapsed;
	double run_ns = elapsed->rates[SIDE_BEFORE];
	// A job that mostly waits has too little CPU time to judge, and too little to matter.
	double doubt = fmax(doubt_in(total, limit * fmax(total->rates[SIDE_BEFORE], run_ns)),
			    doubt_in(elapsed, limit * run_ns));

	if (doubt == 0)
		return (struct gate){ .outcome = GATE_PASSED };
	return undecided(fmax(ADVISED_ERRORS * doubt / limit, ADVISED_LEAST_FACTOR * run_ns) /
			 NS_PER_S);
}

static double seconds_needed(const struct contrast *contrast, double doubt, double aim)
{
	const double *seconds = contrast->seconds;
	// The variance of a side falls with its length, so two sides count as their harmonic mean.
	double mean_s = 2 / (1 / seconds[SIDE_BEFORE] + 1 / seconds[SIDE_AFTER]);

	return mean_s * fmax(pow(ADVISED_ERRORS * doubt / aim, 2), ADVISED_LEAST_FACTOR);
}

/* A rise is ruled out when neither the total nor a row can have gained that share of the total. */
static struct gate rule_out_in_samples(const struct contrast *contrast, double limit)
{
	const struct change *total = &contrast->total.change;
	const double *seconds = contrast->seconds;
	metric_id metric = contrast->query.sort;
	double allowed = limit * fabs(total->rates[SIDE_BEFORE]), doubt = doubt_in(total, allowed);

	if (!contrast->rows.len && contrast->per == PER_SECOND &&
	    seconds[SIDE_AFTER] < EMPTY_ENOUGH_S)
		return undecided(EMPTY_ENOUGH_S);
	VEC_EACH(row, &contrast->rows)
		if (row_matters(contrast, row))
			doubt = fmax(doubt, doubt_in(&row->change, allowed));
	if (doubt == 0)
		return (struct gate){ .outcome = GATE_PASSED };
	if (metric_info(metric)->merge != MERGE_SUM)
		return undecided(0);
	double aim = allowed > 0 ? allowed : limit * fabs(total->rates[SIDE_AFTER]);

	return undecided(seconds_needed(contrast, doubt, aim));
}

/* As for runs, CPU time is weighed against the length. Here noise falls with the root of the count.
 */
static struct gate rule_out_in_windows(const struct contrast *contrast, double limit)
{
	const struct change *total = &contrast->total.change, *elapsed = &contrast->elapsed;
	double length_ns = elapsed->rates[SIDE_BEFORE];
	double doubt =
		fmax(doubt_in(total, limit * fmax(total->rates[SIDE_BEFORE], length_ns)),
		     doubt_in(elapsed, limit * length_ns + fmax(contrast->more_queued_ns, 0)));

	if (doubt == 0)
		return (struct gate){ .outcome = GATE_PASSED };
	return undecided(seconds_needed(contrast, doubt, limit * length_ns));
}

struct gate gate_judge(const struct contrast *contrast, double limit)
{
	struct gate gate = find_rise(contrast, limit);

	if (gate.outcome == GATE_FAILED)
		return gate;
	if (contrast->has_elapsed && contrast->per == PER_WINDOW)
		return rule_out_in_windows(contrast, limit);
	return contrast->has_elapsed ? rule_out_in_runs(contrast, limit)
				     : rule_out_in_samples(contrast, limit);
}
