/* The locks of the threading module: which one a thread sleeps on, and which a frame has taken. */
#pragma once

#include "daemon/python/variables.h"

enum lock_kind {
	LOCK_NONE,
	LOCK_PLAIN, /* it keeps no owner, and any thread may release it */
	LOCK_REENTRANT,
};

enum lock_kind lock_kind(const struct objects *objects, raddr_t object);
/* The ident of the thread that holds a reentrant lock, or 0. */
uint64_t lock_owner(const struct objects *objects, raddr_t lock);

/* The lock whose futex a thread sleeps on, or 0. `leaf`, its innermost frame, may be NULL. */
raddr_t lock_of_futex(const struct objects *objects, raddr_t futex, raddr_t stack_pointer,
		      const struct captured_frame *leaf);

/* These append plain locks. The first: those of the `with` blocks around the frame's instruction.
 */
void locks_entered(const struct objects *objects, const struct captured_frame *frame, size_t unit,
		   address_vec *out);
/* Those that its code, read from the top, has called acquire() on and not yet release(). */
void locks_acquired(const struct objects *objects, const struct captured_frame *frame,
		    const struct code *code, size_t unit, address_vec *out);
/* Whether locks_acquired could find any in this code. */
bool locks_are_mentioned(const struct objects *objects, const struct code *code);

/* The plain lock that an object is, or that a Condition wraps; otherwise 0. */
raddr_t lock_behind(const struct objects *objects, raddr_t object);
