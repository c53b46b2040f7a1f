#include "daemon/tracer/governor.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <bsd/stdlib.h>

#define WINDOW_NS (500 * NS_PER_MS)
#define LOWEST_RATE_HZ 2U
#define PPM 1e6
/* Aiming below the cap keeps ordinary noise from crossing it. */
#define AIM 0.85

void governor_configure(struct governor *gov, uint32_t asked_hz, uint32_t cap_ppm)
{
	gov->rate_hz = gov->asked_hz = MAX(asked_hz, 1);
	gov->cap_ppm = cap_ppm;
	if (!gov->random)
		gov->random = (uint64_t)arc4random() << 32 | arc4random() | 1;
}

bool governor_due(const struct governor *gov, int64_t now_ns)
{
	return now_ns - gov->window_start_ns >= WINDOW_NS;
}

static void adjust_rate(struct governor *gov)
{
	double room = AIM * gov->cap_ppm / MAX(gov->cost_ppm, 1);

	if (!gov->cap_ppm || (gov->cost_ppm <= gov->cap_ppm && room < 1))
		return;
	double rate_hz = gov->rate_hz * MIN(room, 2) + (room > 1);

	gov->rate_hz = MIN(MAX((uint32_t)rate_hz, LOWEST_RATE_HZ), gov->asked_hz);
}

int64_t governor_update(struct governor *gov, int64_t now_ns, int64_t cpu_ns)
{
	int64_t spent_ns = cpu_ns + gov->held_ns - gov->excused_ns;
	int64_t cost_ns = MAX(spent_ns - gov->window_spent_ns, 0);
	int64_t base_ns = MAX(now_ns - gov->window_start_ns, gov->sampled_ns);
	bool first = !gov->window_start_ns;

	gov->window_start_ns = now_ns;
	gov->window_spent_ns = spent_ns;
	gov->sampled_ns = 0;
	if (first)
		return 0;
	gov->cost_ppm = (uint32_t)MIN(PPM * (double)cost_ns / (double)base_ns, 100 * PPM);
	adjust_rate(gov);
	return cost_ns;
}

int64_t governor_period_ns(const struct governor *gov)
{
	return NS_PER_S / gov->rate_hz;
}

int64_t governor_random(struct governor *gov, int64_t low, int64_t high)
{
	// Marsaglia's xorshift: this runs during a stop, where arc4random would be a system call.
	gov->random ^= gov->random << 13;
	gov->random ^= gov->random >> 7;
	gov->random ^= gov->random << 17;
	return low + (int64_t)((gov->random >> 1) % (uint64_t)(high - low + 1));
}
