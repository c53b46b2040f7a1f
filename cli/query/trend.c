#include "cli/query/trend.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <math.h>
#include <stdbool.h>

/* Fewer rises are events, such as the loading of a model, however many blocks they hold. */
#define LEAST_RISES 4
/* A rise that the luck of sampling cannot explain counts as this many. */
#define SURE_RISE_WEIGHT 4
#define SURE_DEVIATIONS 2
/* A line has stopped if it grows at less than this share of its earlier rate, */
#define STOPPED_BELOW 0.33
/* or has not risen for this many times its longest pause and for this share of the time. */
#define STOPPED_PAUSES 3
#define STOPPED_QUIET_SHARE 0.1
#define FLOOR_COUNT 20
/* This many sure rises, and no other, just reach TREND_LEAK_PROBABILITY. */
#define PART_COUNT 5

/* A line's level at the start of the judged time and at `count` later moments. */
struct course {
	size_t count;
	double bytes[TREND_SLOTS_MAX + 1], ns[TREND_SLOTS_MAX + 1];
	double weights[TREND_SLOTS_MAX + 1]; /* of the change that led to each level */
};

static double succession(double kept, double all)
{
	return (fmax(kept, 0) + 1) / (all + 2);
}

size_t trend_first_judged(const int64_t *slot_ns, size_t count)
{
	double all_ns = 0, before_ns = 0;
	size_t at = 0;

	for (size_t i = 0; i < count; i++)
		all_ns += (double)slot_ns[i];
	for (; at < count && before_ns + (double)slot_ns[at] / 2 < all_ns / 4; at++)
		before_ns += (double)slot_ns[at];
	return at;
}

static double kept_samples(const struct flow *flow)
{
	return flow->alloc_samples - flow->freed_samples;
}

static double weight_of(const struct flow *flow)
{
	double kept = kept_samples(flow);
	bool resized = kept == 0 && flow->alloc_samples > 0;

	return resized || kept >= SURE_DEVIATIONS * sqrt(flow->alloc_samples + flow->freed_samples)
		       ? SURE_RISE_WEIGHT
		       : 1;
}

/* Kept blocks are sampled at random too, so the variance is never less than their count. */
static bool stands_out(double kept, double variance, double deviations)
{
	return kept > 0 && kept >= deviations * sqrt(fmax(variance, kept));
}

/*
 * Weighs the rise in each of a few equal parts of the time. A single slot may be too short for its
 * rise to stand out, and weight_of takes every freed block for noise, although one that is made and
 * freed within a slot moves nothing. So here the noise is measured, as the scatter of the slots.
 */
static double weigh_parts(const struct flow *flows, const struct course *course, double all_kept)
{
	double kept[PART_COUNT] = { 0 }, ns[PART_COUNT] = { 0 };
	double all_ns = course->ns[course->count], squares = 0;

	if (course->count < PART_COUNT)
		return 0;
	for (size_t i = 0; i < course->count; i++) {
		double slot_ns = course->ns[i + 1] - course->ns[i];
		size_t part = (size_t)fmin(PART_COUNT * (course->ns[i] + slot_ns / 2) / all_ns,
					   PART_COUNT - 1);

		kept[part] += kept_samples(&flows[i]);
		ns[part] += slot_ns;
		squares += pow(kept_samples(&flows[i]) - all_kept * slot_ns / all_ns, 2);
	}
	double variance_per_ns =
		squares / all_ns * (double)course->count / (double)(course->count - 1);

	// Each part must rise, and on average each must rise by as much as a sure rise does.
	for (size_t part = 0; part < PART_COUNT; part++)
		if (!stands_out(kept[part], variance_per_ns * ns[part], 1))
			return 0;
	return stands_out(all_kept, variance_per_ns * all_ns, SURE_DEVIATIONS * sqrt(PART_COUNT))
		       ? succession(SURE_RISE_WEIGHT * PART_COUNT, SURE_RISE_WEIGHT * PART_COUNT)
		       : 0;
}

/* The lowest level in each run of slots, which is what temporaries on the line leave of it. */
static struct course floors_of(const struct course *course, size_t run)
{
	struct course floors = { .count = (course->count + 1) / run - 1 };
	size_t at = (course->count + 1) % run;

	for (size_t i = 0; i <= floors.count; i++) {
		floors.bytes[i] = INFINITY;
		floors.weights[i] = 1;
		floors.ns[i] = course->ns[at];
		for (size_t end = at + run; at < end; at++)
			floors.bytes[i] = fmin(floors.bytes[i], course->bytes[at]);
	}
	return floors;
}

static double weigh_rises(const struct course *course, size_t *out_kept)
{
	double lowest_later = INFINITY, kept = 0, all = 0;

	*out_kept = 0;
	for (size_t i = course->count; i > 0; i--) {
		lowest_later = fmin(lowest_later, course->bytes[i]);
		if (course->bytes[i] <= course->bytes[i - 1])
			continue;
		all += course->weights[i];
		if (lowest_later > course->bytes[i - 1]) {
			kept += course->weights[i];
			++*out_kept;
		}
	}
	return succession(kept, all);
}

static bool fell_quiet(const struct course *course)
{
	double end_ns = course->ns[course->count], highest = course->bytes[0];
	double rise_ns = NAN, pause_ns = 0;

	for (size_t i = 1; i <= course->count; i++) {
		if (course->bytes[i] > highest) {
			pause_ns =
				fmax(pause_ns, course->ns[i] - (isnan(rise_ns) ? course->ns[i - 1]
									       : rise_ns));
			highest = course->bytes[i];
			rise_ns = course->ns[i];
		}
	}
	return isnan(rise_ns) ||
	       end_ns - rise_ns > fmax(STOPPED_PAUSES * pause_ns, STOPPED_QUIET_SHARE * end_ns);
}

/* Compares the last third of the course with the rest. */
static enum trend_kind pace_of(const struct course *course)
{
	const double *bytes = course->bytes, *ns = course->ns;
	size_t last = course->count, turn = last - 1;

	while (turn > 1 && ns[last] - ns[turn] < (ns[last] - ns[0]) / 3)
		turn--;
	double earlier = (bytes[turn] - bytes[0]) / (ns[turn] - ns[0]);
	double lately = (bytes[last] - bytes[turn]) / (ns[last] - ns[turn]);

	if (fell_quiet(course) || !(lately > 0) || lately < STOPPED_BELOW * earlier)
		return TREND_STOPPED;
	return earlier > 0 ? TREND_LEAK : TREND_UNSURE;
}

static enum trend_kind judge_course(const struct course *course, double *probability)
{
	size_t rises;

	*probability = fmax(*probability, weigh_rises(course, &rises));
	if (course->bytes[course->count] <= course->bytes[0] || *probability <= 0.5)
		return TREND_NONE;
	enum trend_kind pace = course->count > 1 ? pace_of(course) : TREND_UNSURE;

	if (pace == TREND_LEAK && (rises < LEAST_RISES || *probability < TREND_LEAK_PROBABILITY))
		return TREND_UNSURE;
	return pace;
}

struct trend trend_judge(const struct flow *flows, const int64_t *slot_ns, size_t count)
{
	size_t first = trend_first_judged(slot_ns, count);
	struct course course = { .count = count - first };
	struct trend trend = { .kind = TREND_NONE };

	for (size_t i = 0; i < count; i++) {
		flow_add(&trend.whole, &flows[i]);
		if (i < first)
			continue;
		flow_add(&trend.judged, &flows[i]);
		course.bytes[i - first + 1] = flow_growth(&trend.judged);
		course.ns[i - first + 1] = course.ns[i - first] + (double)slot_ns[i];
		course.weights[i - first + 1] = weight_of(&flows[i]);
	}
	if (!(course.ns[course.count] > 0))
		return trend;
	trend.bytes_per_s = flow_growth(&trend.judged) * NS_PER_S / course.ns[course.count];
	trend.probability =
		fmax(succession(kept_samples(&trend.judged), trend.judged.alloc_samples),
		     weigh_parts(flows + first, &course, kept_samples(&trend.judged)));
	trend.kind = judge_course(&course, &trend.probability);
	if (trend.kind != TREND_LEAK && course.count / FLOOR_COUNT > 1) {
		struct course floors = floors_of(&course, course.count / FLOOR_COUNT);
		double probability = 0;

		if (judge_course(&floors, &probability) == TREND_LEAK && trend.bytes_per_s > 0) {
			trend.kind = TREND_LEAK;
			trend.probability = probability;
		}
	}
	// It kept what it gained in the warm-up, and gained nothing since.
	if (trend.kind == TREND_NONE && flow_growth(&trend.whole) > trend.whole.alloc_bytes / 2)
		trend.kind = TREND_STOPPED;
	return trend;
}
