/* One sandboxed child that adds up a run of chunks. Nothing here waits for it. */
#pragma once

#include "daemon/store/levels.h"
#include "daemon/supervisor/roles/round.h"

#include <systemd/sd-event.h>

struct merger;

/* SIGCHLD must be blocked. */
MUST_CHECK bool merger_start(sd_event *loop, struct store *store, const struct run *run,
			     struct merger **out, struct error *err);
/* Kills a child that takes too long. True once it is gone. */
bool merger_step(struct merger *merger, struct round *round);
/* Appends the sum. ERR_INVALID means that another try would end the same way. */
MUST_CHECK bool merger_result(const struct merger *merger, struct buffer *out, struct error *err);
/* Kills the child if it still runs. */
void merger_destroy(struct merger *merger);
