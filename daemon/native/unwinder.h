/* How far the unwinding of a copied native stack has come. */
#pragma once

#include "daemon/ipc/capture.h"
#include "daemon/remote/maps.h"
#include "daemon/remote/remote.h"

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

/* An address inside the current frame's instruction: a return address lies one past its call. */
raddr_t unwinder_address(const struct unwinder *unwinder);
/* False if the word is not in the copy. */
bool unwinder_read_stack(const struct unwinder *unwinder, raddr_t address, uint64_t *out);
