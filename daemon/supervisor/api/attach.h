/* The method Attach: starts a recording, or changes the one that already has the target. */
#pragma once

#include "daemon/supervisor/api/call.h"

call_step_fn method_attach;

/* These check that the peer may attach at all, and to `call->target`, which has that pid. */
MUST_CHECK bool attach_check_right(const struct call *call, struct error *err);
MUST_CHECK bool attach_check_target(const struct call *call, pid_t pid, struct error *err);
/* Returns the only user whose processes this peer may have sampled, or ANY_UID. */
uint32_t attach_only_uid(const struct call *call);
