/* Steps up a native stack that was copied, after its thread has gone on. */
#pragma once

#include "daemon/native/binary.h"
#include "daemon/native/unwinder.h"

struct native_frame {
	raddr_t function; /* 0 if unknown */
	raddr_t top;	  /* the address just above the frame; 0 if unknown */
};

/*
 * Describes the current frame, whose code lies in `module`, and moves to its caller. False at the
 * root, and when the rules or the copy run out; what could be told of the frame is still filled in.
 */
bool unwind_step(struct unwinder *unwinder, const struct module *module, struct binary *binary,
		 struct native_frame *out);
