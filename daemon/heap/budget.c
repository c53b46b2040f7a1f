#include "daemon/heap/budget.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <stddef.h>

/* CPU time arrives in lumps, so it is compared with wall time over a stretch that holds several. */
#define SHORTEST_PAY_NS (200 * NS_PER_MS)

static const struct allowance {
	double share;	 /* of the cap */
	double cost_ns;	 /* of one unit, to the target and profd together */
	double shown_ns; /* the part of that which the target bears and the recording shows */
	double burst, per_halving, most_halvings;
} allowances[WORK_COUNT] = {
	[WORK_SAMPLES] = { 0.15, 1500, 400, 32768, 2048, 12 },
	[WORK_FRAMES] = { 0.05, 30, 30, 1 << 22, 1 << 17, 12 },
	[WORK_STACK_KIB] = { 0.15, 4000, 500, 32768, 2048, 12 },
	[WORK_WAIT_US] = { 0.05, 1000, 1000, 100000, 1, 100000 },
};

void heap_budget_pay(struct heap_budget *budget, uint32_t cap_ppm, int64_t now_ns,
		     int64_t sampled_cpu_ns)
{
	int64_t base_ns = MAX(now_ns - budget->paid_ns, sampled_cpu_ns - budget->paid_cpu_ns);
	double allowed_ns = (double)base_ns * cap_ppm / 1e6;

	if (cap_ppm == budget->cap_ppm && now_ns - budget->paid_ns < SHORTEST_PAY_NS)
		return;
	for (size_t work = 0; work < WORK_COUNT; work++) {
		double paid = allowed_ns * allowances[work].share / allowances[work].cost_ns;

		budget->debts[work] = cap_ppm ? MAX(budget->debts[work] - paid, 0) : 0;
	}
	budget->cap_ppm = cap_ppm;
	budget->paid_ns = now_ns;
	budget->paid_cpu_ns = sampled_cpu_ns;
}

void heap_budget_spend(struct heap_budget *budget, enum heap_work work, double amount)
{
	const struct allowance *allowance = &allowances[work];
	double most = allowance->burst + allowance->most_halvings * allowance->per_halving;

	budget->spent_ns += (int64_t)(amount * allowance->shown_ns);
	if (budget->cap_ppm)
		budget->debts[work] = MIN(budget->debts[work] + amount, most);
}

unsigned heap_budget_halvings(const struct heap_budget *budget, enum heap_work work)
{
	double over = budget->debts[work] - allowances[work].burst;

	return (unsigned)(MAX(over, 0) / allowances[work].per_halving);
}
