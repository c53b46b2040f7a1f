/* Turns the items of a sample from the kernel into the copy that every other trigger makes. */
#pragma once

#include "daemon/capture/stack.h"
#include "daemon/collect/kernel/shared.h"

/* The tick at the end of a sample's items; NULL if there is none. */
const struct kernel_tick *items_tick(const void *items, size_t bytes);

/* `items` is aligned to 8 bytes, and has a tick. */
void items_unpack(const void *items, size_t bytes, const struct capture_plan *plan,
		  struct stack_copy *out);
