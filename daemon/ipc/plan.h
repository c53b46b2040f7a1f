/*
 * The capture plan: all that the tracer knows of an interpreter, as plain addresses and offsets.
 * The reader works it out. No value in it can make the tracer do more than a bounded read of the
 * target. An offset described as optional is 0 where that interpreter has no such field.
 */
#pragma once

#include <stdint.h>

#define PLAN_CODE_PARTS 5

/* Something that a code object points to: a fixed header, then `length` items. */
struct plan_part {
	uint32_t pointer; /* in the code object; optional */
	uint32_t length;  /* in the part, of a 64-bit count */
	uint32_t header_bytes, item_bytes;
};

#define PLAN_GREENLET_THREADS 4

/*
 * While a thread runs another greenlet, its main one keeps a pointer to its top frame's object. If
 * that frame is a coroutine's, it waits for the greenlet, and the thread's stack goes on with it.
 */
struct plan_greenlet {
	uint64_t top_frame; /* the address of that pointer; 0 for an unused entry */
	int32_t inner_tid;
	uint32_t is_lasting; /* the tracer's to say: it is the first thread's, and is never freed */
};

struct capture_plan {
	uint64_t interpreters; /* the address of the pointer to the first */
	uint32_t interp_next, interp_threads;

	uint32_t state_next, state_interp, state_id, state_pthread;
	uint32_t state_tid;   /* optional; without it, the id lies in the C library's descriptor */
	uint32_t pthread_tid; /* at this offset */
	uint32_t state_frame; /* optional; without it, the top frame is found through the cframe */
	uint32_t state_cframe, cframe_frame; /* optional */
	uint32_t state_base_frame;	     /* optional: a whole chain ends here */
	uint32_t state_turn, state_context, context_variables;

	/* The first of these three that is not 0 tells whether a state is attached. */
	uint32_t state_attached;
	uint64_t current_state; /* the address of the pointer to the one that is */
	uint32_t interp_gil, gil_holder, gil_locked;
	/* The flag of a collection: at this address, or else at this offset. */
	uint64_t collecting;
	uint32_t interp_collecting;
	uint32_t interp_stopper; /* optional: the state that has stopped all others */

	uint32_t frame_previous, frame_code;
	uint32_t frame_position, frame_position_bytes;
	uint32_t frame_extra, frame_extra_bytes; /* optional: one more value for the reader */
	uint32_t frame_owner, frame_is_entry;	 /* optional, one byte each */

	struct plan_greenlet greenlets[PLAN_GREENLET_THREADS]; /* added as they are found */
	uint32_t object_frame; /* optional: in a frame's object, where it is not the frame itself */
	uint32_t code_flags;

	uint32_t code_bytes;
	uint32_t code_length; /* optional: the count of 2-byte units that follow the object */
	struct plan_part code_parts[PLAN_CODE_PARTS];

	/* The heap agent reads in place, so it must know where each object really ends. */
	uint32_t object_type, code_first_line;
	uint32_t code_version; /* optional */
	uint32_t string_state, string_kind_bit, string_ascii_data;
};

/* Values of a frame's owner byte, in every version that has one. */
#define OWNER_GENERATOR 1
#define OWNER_FIRST_SHIM 3

/* Of a code object's flags: it was written with `async def`. */
#define CO_COROUTINE 0x80U

/* From 3.14 the low bits of a reference are tags. */
#define REFERENCE_TAGS UINT64_C(3)

/* The bounds of every chase. Past this depth it gives up on reaching the root. */
#define WALK_MAX_DEPTH 16384
#define WALK_MAX_STEPS (3 * WALK_MAX_DEPTH) /* shims count too */
#define WALK_MAX_INTERPRETERS 256
#define WALK_MAX_STATES 20000

/* A thread with no state is looked for this often, and then rarely until the list changes. */
#define WALK_EAGER_SEARCHES 4
#define WALK_RARE_SEARCH_EVERY 64

/* The bounds of what a sample copies. What is longer is left for the reader to fetch. */
#define COPY_CODE_MAX_BYTES 512
#define COPY_PART_MAX_BYTES (48 * 1024)

/* A deeper stack keeps this many frames at its leaf, and the rest at its root. */
#define CAPTURE_MAX_FRAMES 1024
#define CAPTURE_LEAF_FRAMES 768
/* Of the native stack: enough to tell the kind of time, and the most that --native copies. */
#define CAPTURE_STACK_BYTES 1536
#define CAPTURE_NATIVE_STACK_BYTES (128 * 1024)
#define CAPTURE_MAX_COPIES 768
#define CAPTURE_COPIED_BYTES (128 * 1024)
