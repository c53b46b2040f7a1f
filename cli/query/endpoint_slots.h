/* What each endpoint took in each slot of a timeline. */
#pragma once

#include "cli/query/filter.h"
#include "cli/query/slots.h"

enum endpoint_amount {
	AMOUNT_CPU,
	AMOUNT_WAIT,
	AMOUNT_AWAIT,
	AMOUNT_ALLOC,
	AMOUNT_COUNT,
};

/* The metric of each. */
extern const metric_id endpoint_amount_metrics[AMOUNT_COUNT];

struct endpoint_slot {
	int64_t start_ns;     /* of the slot */
	const char *endpoint; /* empty for none */
	double amounts[AMOUNT_COUNT];
};

/* All zeroes is an empty one. */
struct endpoint_slots {
	struct intern names, keys;
	VEC(struct endpoint_slot) all;
};

/* Call this once `slots` has the chunk. Their filter applies here too. */
void endpoint_slots_add(struct endpoint_slots *parts, const struct slots *slots,
			const struct profile *chunk);
/* Once all are in: by time, and in each slot the endpoint that took most time first. */
void endpoint_slots_sort(struct endpoint_slots *parts);
void endpoint_slots_deinit(struct endpoint_slots *parts);
