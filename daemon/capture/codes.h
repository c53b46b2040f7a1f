/*
 * Copies of code objects, made while their frames keep them alive. By the time the reader looks, a
 * short-lived one may be gone and another lie at its address. Those that the reader has seen last
 * are *settled*, and are not copied.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/capture/walk.h"

struct code_copies {
	struct remote_block blocks[CAPTURE_MAX_COPIES];
	size_t count, used_bytes;
	_Alignas(8) char data[CAPTURE_COPIED_BYTES];
};

/* Marks each frame whose code it copied. At most three system calls, and no allocation. */
void codes_copy(struct code_copies *copies, struct walk *walk, struct remote *mem,
		const struct capture_plan *plan, const struct map *settled);

/* Makes room for one more copy at the end, for the caller to fill. False if there is none. */
bool codes_add_block(struct code_copies *copies, raddr_t address, uint64_t bytes);
