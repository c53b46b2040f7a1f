/*
 * What the supervisor and a roll-up exchange.
 *
 * A roll-up starts as `profd --role=rollup` with two files in memory, and drops its own privileges.
 * The input is a 64-bit memory step in nanoseconds and then one user's chunks, oldest first. The
 * output is their sum as one chunk. A 64-bit length comes before each chunk. The output counts only
 * after an exit with 0, and is no more to be trusted than the input.
 *
 * After a step of ROLLUP_STEP_VERIFY it only checks chunks, and the two may be one socket. It
 * answers each chunk with one byte: 1 if that is intact, and 0 if it is damaged.
 */
#pragma once

#define ROLE_FLAG_ROLLUP "--role=rollup"
#define ROLLUP_INPUT_FD 3
#define ROLLUP_OUTPUT_FD 4

#define ROLLUP_STEP_VERIFY 0
#define ROLLUP_INPUT_MAX_BYTES (64 << 20)
#define ROLLUP_OUTPUT_MAX_BYTES (16 << 20)
/* The exit status when these chunks will never merge: one is damaged, or the sum is too large. */
#define ROLLUP_EXIT_REFUSED 3
