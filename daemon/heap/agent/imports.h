/*
 * Hooks the calls that libraries make to malloc, mmap, memcpy and their kin.
 *
 * In the libraries that are there, the agent swaps the pointers that the loader has filled in. For
 * all that the loader fills in later, it is given a copy of the defining library's symbol table
 * which names the hooks. So a new library is hooked before its first instruction, with no work.
 * Where another allocator comes before the C library's, each of the two gets hooks of its own.
 */
#pragma once

#include "daemon/heap/agent/loader.h"

/* The caller holds the loader's lock. */
enum agent_outcome imports_hook(struct loader *loader, const struct link_map *interpreter);
