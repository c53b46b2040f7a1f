#include "daemon/tracer/pace.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#define STOP_NS 80000

/* Each share is of the cap. The hooks' cost is an estimate, and no part of the cost that is shown.
 */
static const struct allowance {
	double share, cost_ns;
	double burst, per_doubling, most_doublings;
} allowances[PACE_COUNT] = {
	[TOPIC_BLOCK] = { 0.2, STOP_NS, 768, 48, 20 },
	[TOPIC_MAPPING] = { 0.04, STOP_NS, 128, 16, 20 },
	[TOPIC_COPY] = { 0.04, STOP_NS, 256, 32, 20 },
	[PACE_SAMPLES] = { 0.15, 2000, 32768, 2048, 20 },
	[PACE_LIBRARIES] = { 0.05, NS_PER_MS, 400, 1, 20 },
	[PACE_SMALL_KIB] = { 0.3, 160, 1 << 20, 1 << 16, 3.5 },
};

void pace_pay(struct pace *pace, const struct governor *gov, int64_t now_ns)
{
	int64_t base_ns = MAX(now_ns - pace->paid_ns, gov->sampled_ns - pace->paid_sampled_ns);
	double allowed_ns = (double)base_ns * gov->cap_ppm / 1e6;

	// CPU time arrives in lumps, so compare the two over a stretch that holds several.
	if (now_ns - pace->paid_ns < 200 * NS_PER_MS)
		return;
	for (size_t kind = 0; kind < PACE_COUNT; kind++) {
		double paid = allowed_ns * allowances[kind].share / allowances[kind].cost_ns;

		pace->debts[kind] = gov->cap_ppm ? MAX(pace->debts[kind] - paid, 0) : 0;
	}
	pace->paid_ns = now_ns;
	pace->paid_sampled_ns = gov->sampled_ns;
}

void pace_spend(struct pace *pace, const struct governor *gov, enum pace_kind kind, size_t count)
{
	const struct allowance *allowance = &allowances[kind];

	if (gov->cap_ppm)
		pace->debts[kind] =
			MIN(pace->debts[kind] + (double)count,
			    allowance->burst + allowance->most_doublings * allowance->per_doubling);
}

uint8_t pace_doublings(const struct pace *pace, enum pace_kind kind)
{
	double over = pace->debts[kind] - allowances[kind].burst;

	return (uint8_t)(MAX(over, 0) / allowances[kind].per_doubling);
}
