/*
 * Keeps heap sampling within its share of the overhead cap. Each kind of work has an allowance,
 * which a burst may use up at once. Past that, its samples get further apart until they fit.
 */
#pragma once

#include <stdint.h>

enum heap_work {
	WORK_SAMPLES,
	WORK_FRAMES,	/* that agents walk to tell one stack from another */
	WORK_STACK_KIB, /* of the stacks and code objects that agents copy */
	WORK_WAIT_US,	/* that threads wait for their mappings to be measured */
	WORK_COUNT,
};

/* A recording has one. All zeroes is a new one. */
struct heap_budget {
	double debts[WORK_COUNT];
	uint32_t cap_ppm;
	int64_t paid_ns, paid_cpu_ns;
	int64_t spent_ns; /* grows by the estimated time that agents took from their targets */
};

/* Call this a few times a second. `sampled_cpu_ns` is the recording's running total. */
void heap_budget_pay(struct heap_budget *budget, uint32_t cap_ppm, int64_t now_ns,
		     int64_t sampled_cpu_ns);
void heap_budget_spend(struct heap_budget *budget, enum heap_work work, double amount);
/* How often that work must be halved for now. It is always 0 without a cap. */
unsigned heap_budget_halvings(const struct heap_budget *budget, enum heap_work work);
