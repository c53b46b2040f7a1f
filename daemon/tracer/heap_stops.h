/* The stops that heap sampling causes: the agent's questions, and the traps that bring it in. */
#pragma once

#include "daemon/ipc/heap.h"
#include "daemon/tracer/thread.h"

struct heap_stop {
	uint64_t fingerprint; /* of a stack that has been copied; or 0 */
	enum agent_topic topic;
};

/*
 * True if the signal is one of these, and is to be dropped. `thread` is NULL for one that is not
 * sampled. Call heap_after_stop once it has been resumed.
 */
MUST_CHECK bool heap_while_stopped(struct recording *rec, pid_t tid, struct thread *thread,
				   const siginfo_t *info, struct heap_stop *out);
void heap_after_stop(struct recording *rec, struct thread *thread, struct heap_stop stop);

/* Whether the signal is a fault of the agent's in reading a frame, which then goes on unharmed. */
MUST_CHECK bool heap_rescue(const struct thread *thread, int signal);
