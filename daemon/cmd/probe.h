/* Asks an inspector of our own whether a process could be sampled, without touching it. */
#pragma once

#include "daemon/ipc/control.h"
#include "daemon/supervisor/process/identity.h"

/*
 * Fails with the reason if the process could not be sampled. The answer's note is why its heap
 * could not be, or empty. Blocks SIGCHLD.
 */
MUST_CHECK bool probe_process(struct identity process, enum trigger_choice trigger_choice,
			      struct control_process *out, struct error *err);
