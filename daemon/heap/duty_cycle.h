/*
 * Hooks pymalloc's malloc for only a part of the time, and weighs its samples up to match. An
 * optimised interpreter has pymalloc inlined for as long as its table is untouched, so any hook
 * there costs a program that allocates much a tenth of its speed.
 *
 * The agent takes the hook out when it is told to. Nothing calls the agent after that, so the hook
 * has to be put back from outside, while threads run. The kernel does not promise to write a
 * pointer in one piece. The sampler therefore writes the address of a jump to the hook, which the
 * agent has placed so that it differs from pymalloc's address in a single byte.
 */
#pragma once

#include "daemon/heap/agent_memory.h"

/* All zeroes is a hook that stays in. */
struct duty_cycle {
	uint8_t skipped; /* the stretches that the hook is out for, after each that it is in */
	bool is_out;
	int64_t since_ns, until_ns;
	int64_t owed_ns; /* how much longer the hook should have been out by now */
};

/*
 * Moves on to a hook that is in for one stretch of `one_in`, and returns when the next change is
 * due, or INT64_MAX. It writes nothing, so that `is_out` and `skipped` are all there is to apply.
 */
int64_t duty_cycle_advance(struct duty_cycle *cycle, uint8_t one_in, int64_t now_ns);

/* Writes the jump for an agent that has just started. False if it can have no duty cycle. */
bool duty_cycle_prepare(const struct agent_memory *memory);
/* Makes the agent's hook as the cycle says. */
void duty_cycle_apply(const struct duty_cycle *cycle, const struct agent_memory *memory);
