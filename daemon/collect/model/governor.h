/*
 * Holds the cost under the cap by lowering the rate. The cost is the time that threads were held
 * plus the CPU time of tracer and readers, over the wall time or, if more, the targets' CPU time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FIRST_PERIOD_NS INT64_C(10000000)
#define SHORTEST_FAULT_PERIOD INT64_C(8)

struct governor {
	uint32_t asked_hz, cap_ppm;
	uint32_t rate_hz, cost_ppm;
	int64_t held_ns, sampled_ns; /* the tracer adds to these two */
	int64_t excused_ns;	     /* and here the CPU time of attaching, which does not count */
	int64_t fixed_ns; /* and here, for each window, what counts but no lower rate would spare */
	uint32_t samples, young_samples; /* and here those of each window; see governor_is_young */
	uint32_t learning_samples;	 /* that have been allowed */
	int64_t window_start_ns, window_spent_ns, window_sampled_ns;
	int64_t saved_ns; /* of the allowance, to absorb a burst such as a worker's start */
	bool was_over;

	double fault_debt; /* triggers raised beyond their budget */
	double restarts;   /* that can be afforded; see governor_grant_restart */
	int64_t fault_budget_ns, fault_budget_sampled_ns; /* when that was last paid down */
	uint64_t random;
};

void governor_configure(struct governor *gov, uint32_t asked_hz, uint32_t cap_ppm);
/* Whether governor_update has anything to do. */
bool governor_due(const struct governor *gov, int64_t now_ns);
/* `cpu_ns` is profd's own so far. Returns the cost since the last call. */
int64_t governor_update(struct governor *gov, int64_t now_ns, int64_t cpu_ns);

/* Counts time that a thread lost to something that no lower rate would spare. */
void governor_hold_fixed(struct governor *gov, int64_t ns);

int64_t governor_period_ns(const struct governor *gov);
/*
 * The period for a new thread that has had so much CPU time. However low the rate is, it starts at
 * FIRST_PERIOD_NS or less, and grows with that time. No tick then weighs more than a short life.
 */
int64_t governor_period_at_age_ns(const struct governor *gov, int64_t cpu_ns);
/* Whether a lower rate would spare few samples of such a thread. */
bool governor_is_young(const struct governor *gov, int64_t cpu_ns);
/*
 * Reading a framework's code for the first time is costly, and a lower rate would only put it off.
 * So a recording's first few samples with new code count as young ones do. This counts one.
 */
bool governor_allows_learning(struct governor *gov);
/*
 * Page faults from one trigger to the next, for every thread. It starts short, and lengthens for as
 * long as triggers outnumber the CPU samples of one busy thread, or of all if that is more.
 */
int64_t governor_fault_period(struct governor *gov, int64_t now_ns);
void governor_count_fault_trigger(struct governor *gov);
/* Whether a thread may begin again with a short period, as a few may each second. */
bool governor_grant_restart(struct governor *gov, int64_t now_ns);
/* From `low` to `high`, both included. Sampling at random intervals cannot fall into step. */
int64_t governor_random(struct governor *gov, int64_t low, int64_t high);
