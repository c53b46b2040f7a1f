/*
 * Records the calling thread's Python stack. Nothing could rescue the agent from a fault, so it
 * reads only its own thread's frames, and only at moments when they are whole.
 */
#pragma once

#include "daemon/heap/agent/state.h"

/* What is known of the moment at which a hook was called. */
enum moment {
	/* In CPython's allocator, where the running state is this thread's. */
	MOMENT_OBJECT,
	/* In another allocator, or in a copy. tracemalloc reads frames at such calls too. */
	MOMENT_CALL,
	/* In a library's copy to or from the C stack: a signal handler's, or greenlet's swap. */
	MOMENT_STACK_COPY,
};

struct heap_thread stack_thread(void);
/*
 * Returns the stack's fingerprint, once the log has had what that stands for. Returns 0 if the
 * stack may not be read now, or if the log has no room. Call it between life_enter and life_leave.
 * `wall_ns` is the time that the sample will have.
 */
uint64_t stack_record(enum moment moment, struct heap_thread thread, int64_t now_ns,
		      int64_t wall_ns);
