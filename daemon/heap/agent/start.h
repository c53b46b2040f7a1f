/* The agent's start, which the boot code calls between any two instructions of a thread. */
#pragma once

#include "daemon/heap/agent/state.h"

/* Hooks all that is to be hooked, counts from nothing, and leaves its outcome in the status. */
void agent_start(void);
