/* What a suspended task waits for, as far as asyncio's own objects tell. */
#pragma once

#include "daemon/python/asyncio.h"

struct await_timer {
	double start_s, end_s; /* by the loop's clock */
};

/* Appends the future that it awaits, and the tasks or futures that this was gathered from. */
void awaited_futures(const struct objects *objects, const struct task *task, address_vec *out);
/*
 * For a frame of asyncio's own, in the function of that name: appends the futures that it waits
 * for, and gives the timer that it set when it began.
 */
void awaited_in_frame(const struct objects *objects, const struct captured_frame *frame,
		      const char *function, address_vec *out);
MUST_CHECK bool awaited_timer(const struct objects *objects, const struct captured_frame *frame,
			      const char *function, struct await_timer *out);
/* The task that entered the TaskGroup which this one belongs to, or 0. */
raddr_t awaited_by_group(const struct objects *objects, const struct task *task);
