/* Steps up a native stack that was copied, after its thread has gone on. */
#pragma once

#include "daemon/ipc/capture.h"
#include "daemon/native/binary.h"

struct unwinder {
	struct captured_registers registers; /* of the current frame */
	struct remote_block stack;
	/*
	 * Optional. With the process's code to check them against, return addresses are also found
	 * where there is no rule, or no frame pointer for a rule that needs one.
	 */
	struct remote *mem;
	const module_vec *modules;

	size_t depth;
	bool interrupted;   /* the current frame was left for a signal's handler */
	bool sp_is_too_low; /* the last rule said so */
	bool reached_root;
};

struct native_frame {
	raddr_t function; /* 0 if unknown */
	raddr_t top;	  /* the address just above the frame; 0 if unknown */
};

/* An address inside the current frame's instruction: a return address lies one past its call. */
raddr_t unwind_address(const struct unwinder *unwinder);
/* False if the word is not in the copy. */
bool unwind_read_stack(const struct unwinder *unwinder, raddr_t address, uint64_t *out);

/*
 * Describes the current frame, whose code lies in `module`, and moves to its caller. False at the
 * root, and when the rules or the copy run out; what could be told of the frame is still filled in.
 */
bool unwind_step(struct unwinder *unwinder, const struct module *module, struct binary *binary,
		 struct native_frame *out);
