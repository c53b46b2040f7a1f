/* The sums of windows, on their way to the window_ arrays of a slice and back. */
#pragma once

#include "cli/fleet/wire.h"
#include "common/profile/profile.h"

/* Writes the arrays in the order of schema.c. All processes become one. */
void window_sums_put(struct buffer *out, const struct profile *profile);
/* Adds the rest of a row of ask_windows, after its piece. */
void window_sums_read(struct reply *reply, struct profile *into);
