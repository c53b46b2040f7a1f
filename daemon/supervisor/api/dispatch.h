/* Takes a request to its method, once the peer is known to have the right, and runs the steps. */
#pragma once

#include "daemon/supervisor/api/call.h"

/* The call's `registry`, `peer` and `output` must be set, and the rest zero. */
void dispatch_begin(struct call *call, const char *frame, size_t bytes, struct round *round);
/* Tries the present step of a call that has not been answered yet. */
void dispatch_continue(struct call *call, struct round *round);
