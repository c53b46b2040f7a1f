/*
 * Hooks small objects for only one in so many stretches of CPU time, and weighs their samples that
 * many times. An optimised interpreter has pymalloc inlined for as long as its table is untouched,
 * so any hook there costs an allocation-heavy program a tenth of its speed.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/tracer/implant.h"

struct shutter {
	patch_vec patches; /* of malloc, calloc and realloc, which follow each other in a table */
	uint64_t missed;   /* bit N: the table at patch N last held some other allocator */
	uint8_t stretches; /* since the last open one */
};

/* Learns of a table from the patch for it. */
void shutter_note(struct shutter *shutter, const struct planned_patch *patch);
/*
 * Begins the next stretch. Call it only while the holder of the GIL is stopped by its clock: that
 * moment is random, and nobody is reading the tables. False if one may have moved.
 */
bool shutter_step(struct shutter *shutter, struct implant *implant, uint8_t one_in);
/* At any moment. True if the agent has hooks to put back, once its doorbell is rung. */
bool shutter_leave_open(struct shutter *shutter, struct implant *implant);
