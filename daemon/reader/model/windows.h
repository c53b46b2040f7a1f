/* The windows that are open on one image, and which of them cover a sample. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/vec.h"
#include "daemon/ipc/capture.h"
#include "daemon/remote/remote.h"

/*
 * A window opens and closes twice. A heap sample's clock is too coarse to place it between two
 * edges, so it goes by the order of the records, and everything else by their times.
 */
enum window_clock {
	WINDOW_BY_TIME = 1 << 0,
	WINDOW_BY_ORDER = 1 << 1,
};

struct windows {
	VEC(struct control_window)
	open; /* in order of name; the `open` of each has its window_clocks */
	struct buffer names;
	uint64_t changes;
	bool can_be_inherited; /* one has been, and the next may be open before it is heard of */
};

#define CLAIM_MAX_HANDLES 8

/* What puts an asyncio task in windows. All zeroes is nothing. */
struct claim {
	raddr_t frame;			     /* as windows_task_frame gave it */
	uint64_t handles[CLAIM_MAX_HANDLES]; /* of those that it was started in */
	bool is_heap_sample;
};

struct cover {
	const char *names; /* as in struct thread, or NULL; valid until the next call */
	bool skipped;
};

void windows_apply(struct windows *windows, const struct control_window *edge,
		   enum window_clock clock);
void windows_deinit(struct windows *windows);

/* The frame, nearest the leaf, of a task that has a window open; 0 if there is none. */
raddr_t windows_task_frame(const struct windows *windows, const struct captured_frame *frames,
			   size_t count);
/* False unless these context variables are the very ones that an open window hands down. */
bool windows_inherit(const struct windows *windows, raddr_t context_variables, struct claim *claim);
struct cover windows_cover(struct windows *windows, pid_t inner_tid, const struct claim *claim);
