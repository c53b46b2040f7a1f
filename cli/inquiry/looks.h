/*
 * The user's last looks into a profile's processes, for the page. Holders and the account of memory
 * are in no recording, and a page never takes a look by itself: that reads a whole heap, and needs
 * a right that its reader may not have.
 */
#pragma once

#include "cli/model/snapshot.h"
#include "cli/query/answer.h"

/* Keeps what `profctl memory` found. `profctl holders` keeps its answers itself. */
void looks_keep_memory(const snapshot_vec *processes);
/* Returns {"holders": [...], "memory": {...}}, without what there is none of. */
json_t *looks_find(const struct answer *answer);
