/*
 * Keeps heap sampling within its share of the overhead cap. Each kind of work has an allowance,
 * which a burst may use up at once; past that, its samples get further apart until they fit.
 */
#pragma once

#include "daemon/ipc/heap.h"
#include "daemon/tracer/governor.h"

/* The first ones are the stops for each agent_topic. */
enum pace_kind {
	PACE_SAMPLES = TOPIC_COUNT,
	PACE_LIBRARIES,
	PACE_SMALL_KIB, /* of objects that pass pymalloc's hooks */
	PACE_COUNT,
};

struct pace {
	double debts[PACE_COUNT];
	int64_t paid_ns, paid_sampled_ns;
};

/* A few times a second. */
void pace_pay(struct pace *pace, const struct governor *gov, int64_t now_ns);
void pace_spend(struct pace *pace, const struct governor *gov, enum pace_kind kind, size_t count);
/* How many times the distance between samples is to be doubled. */
uint8_t pace_doublings(const struct pace *pace, enum pace_kind kind);
/* What the agent's work for one sample costs the target. */
#define AGENT_SAMPLE_NS 1500
