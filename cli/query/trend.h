/*
 * Tells a leak from a temporary, a full cache and chance, by one line's course over slots of time.
 *
 * The first quarter of the time is warm-up. The probability is Laplace's rule of succession,
 * (kept + 1) / (all + 2), over the sampled blocks. A line that also makes temporaries, or that
 * grows one block by realloc, frees most of its blocks, so the rule is applied as well to the rises
 * of its level, where a rise is kept if the level never falls back: from slot to slot, and from
 * each fifth of the time to the next. The highest result counts.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TREND_SLOTS_MAX 128
#define TREND_LEAK_PROBABILITY 0.95

/* What a line did in one slot. */
struct flow {
	double alloc_bytes, freed_bytes, alloc_samples, freed_samples;
};

enum trend_kind {
	TREND_LEAK,
	TREND_UNSURE,	/* it keeps most of what it gains, but too little has been seen */
	TREND_STOPPED,	/* it grew, and does so no longer */
	TREND_START_UP, /* it grows only early in the life of each process */
	TREND_RESULTS,	/* it holds what the workers of a finished job returned */
	TREND_NONE,
};

struct trend {
	enum trend_kind kind;
	double probability, bytes_per_s; /* after the warm-up */
	struct flow judged, whole;	 /* without and with the warm-up */
};

/* The first slot after the warm-up. */
size_t trend_first_judged(const int64_t *slot_ns, size_t count);
/* `slot_ns` is the recorded time of each of at most TREND_SLOTS_MAX slots. */
struct trend trend_judge(const struct flow *flows, const int64_t *slot_ns, size_t count);

static inline double flow_growth(const struct flow *flow)
{
	return flow->alloc_bytes - flow->freed_bytes;
}

static inline void flow_add(struct flow *into, const struct flow *from)
{
	into->alloc_bytes += from->alloc_bytes;
	into->freed_bytes += from->freed_bytes;
	into->alloc_samples += from->alloc_samples;
	into->freed_samples += from->freed_samples;
}
