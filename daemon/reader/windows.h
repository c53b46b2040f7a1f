/* The windows that are open on one image, and which of them cover a sample. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/vec.h"
#include "daemon/ipc/capture.h"
#include "daemon/remote/remote.h"

struct windows {
	VEC(struct control_window) open; /* in order of name */
	struct buffer names;
};

struct cover {
	const char *names; /* as in struct thread, or NULL; valid until the next call */
	bool skipped;
};

void windows_apply(struct windows *windows, const struct control_window *window);
void windows_deinit(struct windows *windows);

/* The frame, nearest the leaf, of a task that has a window open; 0 if there is none. */
raddr_t windows_task_frame(const struct windows *windows, const struct captured_frame *frames,
			   size_t count);
struct cover windows_cover(struct windows *windows, pid_t inner_tid, raddr_t task_frame);
