/* Runs a chase from outside the process. See daemon/ipc/chase.h. */
#pragma once

#include "daemon/ipc/capture.h"
#include "daemon/ipc/chase.h"
#include "daemon/remote/remote.h"

/* `frames` are leaf first. It does not allocate, and leaves what it finds in `chase->clues`. */
void chase_frames(struct chase *chase, struct chase_table *table, struct remote *mem,
		  const struct captured_frame *frames, size_t count, uint32_t skipped_roles);
