/*
 * Whether the agent samples, and its retirement. A retired agent has left the interpreter's tables
 * and the loader's. Its hooks stay in the libraries' own, which it could not change without system
 * calls, and pass every call on.
 */
#pragma once

#include "daemon/heap/agent/state.h"

/* Nobody waits for this lock on the swapping of pointers: the next sample tries again. */
bool life_begin_swapping(void);
void life_end_swapping(void);
/* Puts back what a retired agent leaves. The caller holds the lock. */
void life_unhook(void);

void life_retire(void);
/*
 * Returns whether the agent samples, and if so the caller may read the interpreter's memory until
 * life_leave. An agent that is dismissed, or whose interpreter shuts down, retires here.
 */
bool life_enter(void);
void life_leave(void);

/* Takes out a hook that has come back into the interpreter's tables after the agent retired. */
void life_tidy(void);
/* Call this before the interpreter gives up memory that another thread may be reading. */
void life_await_others(void);
/* Gives the sampler a moment to empty the log, which an exit would take along. */
void life_await_sampler(void);
