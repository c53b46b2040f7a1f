#include "daemon/collect/model/governor.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <bsd/stdlib.h>

#define WINDOW_NS (500 * NS_PER_MS)
#define LOWEST_RATE_HZ 2U
#define USUAL_RATE_HZ 100U
#define PPM 1e6
/* Aiming below the cap keeps ordinary noise from crossing it. */
#define AIM 0.85
#define SAVINGS_NS (2.0 * NS_PER_S)

#define PERIODS_PER_AGE 6
#define YOUTH_NS (100 * NS_PER_MS)

#define LEARNING_SAMPLES 400

#define TRIGGERS_PER_RESTART 6
#define MOST_RESTARTS 16
#define TRIGGERS_PER_DOUBLING 16
#define MOST_DOUBLINGS 14

void governor_configure(struct governor *gov, uint32_t asked_hz, uint32_t cap_ppm)
{
	gov->rate_hz = gov->asked_hz = MAX(asked_hz, 1);
	gov->cap_ppm = cap_ppm;
	gov->saved_ns = (int64_t)(cap_ppm / PPM * SAVINGS_NS);
	if (!gov->random)
		gov->random = (uint64_t)arc4random() << 32 | arc4random() | 1;
}

bool governor_due(const struct governor *gov, int64_t now_ns)
{
	return now_ns - gov->window_start_ns >= WINDOW_NS;
}

static void adjust_rate(struct governor *gov, int64_t cost_ns, int64_t base_ns)
{
	double cap = gov->cap_ppm / PPM, whole_ns = cap * (double)base_ns;
	// Where births and signals alone use up the cap, giving up every sample would not hold it.
	double allowed_ns = MAX(whole_ns - (double)gov->fixed_ns, whole_ns / 2);
	double variable_ns = (double)MAX(cost_ns - gov->fixed_ns, 1);
	double room = AIM * allowed_ns / variable_ns;
	int64_t saved_ns = gov->saved_ns + (int64_t)(allowed_ns - variable_ns);
	bool over = saved_ns < 0, was_over = gov->was_over;

	gov->saved_ns = CLAMP(saved_ns, 0, (int64_t)(cap * SAVINGS_NS));
	gov->was_over = over;
	if (!gov->cap_ppm || (!over && room < 1))
		return;
	double rate_hz = gov->rate_hz * MIN(room, 2) + (room > 1);

	// One costly window may have had little to do with the rate.
	if (!was_over)
		rate_hz = MAX(rate_hz, MIN(gov->rate_hz / 2, USUAL_RATE_HZ));

	gov->rate_hz = MIN(MAX((uint32_t)rate_hz, LOWEST_RATE_HZ), gov->asked_hz);
}

int64_t governor_update(struct governor *gov, int64_t now_ns, int64_t cpu_ns)
{
	int64_t spent_ns = cpu_ns + gov->held_ns - gov->excused_ns;
	int64_t cost_ns = MAX(spent_ns - gov->window_spent_ns, 0);
	int64_t base_ns =
		MAX(now_ns - gov->window_start_ns, gov->sampled_ns - gov->window_sampled_ns);
	bool first = !gov->window_start_ns;

	gov->window_start_ns = now_ns;
	gov->window_spent_ns = spent_ns;
	gov->window_sampled_ns = gov->sampled_ns;
	if (gov->young_samples)
		gov->fixed_ns +=
			MAX(cost_ns - gov->fixed_ns, 0) * gov->young_samples / gov->samples;
	gov->samples = gov->young_samples = 0;
	if (first || base_ns <= 0) {
		gov->fixed_ns = 0;
		return 0;
	}
	gov->cost_ppm = (uint32_t)MIN(PPM * (double)cost_ns / (double)base_ns, 100 * PPM);
	adjust_rate(gov, cost_ns, base_ns);
	gov->fixed_ns = 0;
	return cost_ns;
}

int64_t governor_fault_period(struct governor *gov, int64_t now_ns)
{
	int64_t passed_ns = MAX(now_ns - gov->fault_budget_ns, 0);
	int64_t sampled_ns = gov->sampled_ns - gov->fault_budget_sampled_ns;

	// CPU time arrives in lumps, so compare the two over a stretch that holds several.
	if (passed_ns >= 4 * governor_period_ns(gov)) {
		double paid = (double)MAX(passed_ns, sampled_ns) / (double)governor_period_ns(gov);

		gov->fault_debt = MAX(gov->fault_debt - paid, 0);
		gov->restarts = MIN(gov->restarts + paid / TRIGGERS_PER_RESTART, MOST_RESTARTS);
		gov->fault_budget_ns = now_ns;
		gov->fault_budget_sampled_ns = gov->sampled_ns;
	}
	return SHORTEST_FAULT_PERIOD << (int)(gov->fault_debt / TRIGGERS_PER_DOUBLING);
}

void governor_count_fault_trigger(struct governor *gov)
{
	gov->fault_debt = MIN(gov->fault_debt + 1, MOST_DOUBLINGS * TRIGGERS_PER_DOUBLING);
}

bool governor_grant_restart(struct governor *gov, int64_t now_ns)
{
	governor_fault_period(gov, now_ns);
	if (gov->restarts < 1)
		return false;
	gov->restarts--;
	return true;
}

void governor_hold_fixed(struct governor *gov, int64_t ns)
{
	gov->held_ns += ns;
	gov->fixed_ns += ns;
}

int64_t governor_period_ns(const struct governor *gov)
{
	return NS_PER_S / gov->rate_hz;
}

int64_t governor_period_at_age_ns(const struct governor *gov, int64_t cpu_ns)
{
	return MIN(governor_period_ns(gov), MAX(cpu_ns / PERIODS_PER_AGE, FIRST_PERIOD_NS));
}

bool governor_is_young(const struct governor *gov, int64_t cpu_ns)
{
	return cpu_ns < YOUTH_NS && governor_period_ns(gov) >= FIRST_PERIOD_NS;
}

bool governor_allows_learning(struct governor *gov)
{
	bool allows = gov->learning_samples < LEARNING_SAMPLES &&
		      governor_period_ns(gov) >= FIRST_PERIOD_NS;

	gov->learning_samples += allows;
	return allows;
}

int64_t governor_random(struct governor *gov, int64_t low, int64_t high)
{
	// Marsaglia's xorshift: this runs during a stop, where arc4random would be a system call.
	gov->random ^= gov->random << 13;
	gov->random ^= gov->random >> 7;
	gov->random ^= gov->random << 17;
	return low + (int64_t)((gov->random >> 1) % (uint64_t)(high - low + 1));
}
