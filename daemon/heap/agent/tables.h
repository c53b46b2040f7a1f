/*
 * The tables through which CPython allocates. They are found with no symbol: the table for its
 * debug hooks has a shape of its own, and holds the addresses of the usual functions. They are
 * writable, so the agent can change them at any time. Callers hold `is_swapping`.
 */
#pragma once

#include "daemon/heap/agent/state.h"

void tables_hook(void);
void tables_unhook(void);
