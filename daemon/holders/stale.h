/*
 * In a process that runs, a reference may be read, its target freed, and another object read at the
 * same address. That object then has more edges than its count allows, so its sources are read
 * again.
 */
#pragma once

#include "daemon/holders/graph.h"

/* Drops the edges of a linked graph that prove to be such leftovers. */
void stale_edges_drop(struct graph *graph);
