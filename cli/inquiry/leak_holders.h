/* Asks the processes that leak most who keeps their sampled blocks. */
#pragma once

#include "cli/inquiry/inquiry.h"
#include "cli/model/snapshot.h"

/*
 * Appends an answer for each of a few processes, if the source is a daemon and they still run. What
 * fails becomes a note of the inquiry's answer.
 */
void leak_holders_ask(struct inquiry *inquiry, const struct leaks *leaks, snapshot_vec *out);
