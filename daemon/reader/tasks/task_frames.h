/* What a thread's frames say of event loops and tasks. Nothing here reads the target. */
#pragma once

#include "daemon/reader/model/codes.h"

#define NO_ROOT SIZE_MAX

struct loop_frames {
	bool in_loop;	  /* it runs one of asyncio's loops */
	bool in_callback; /* and the loop has called out */
	bool in_hub;	  /* it runs gevent's hub */
	bool in_pool;	  /* it is one of gevent's threads for calls that block */
	size_t outermost; /* of the frames that are not hidden, or NO_ROOT */
	size_t root;	  /* the frame of the coroutine that was driven from outside, or NO_ROOT */
};

/*
 * The frames are leaf first. A loop that is not written in Python may leave only a root.
 * `has_loop` says that the process has been seen to run one of its own.
 */
struct loop_frames task_frames_study(const struct located_frame *frames, size_t count,
				     bool has_loop);
/* Whether the code can be suspended. */
bool task_frames_can_await(struct cached_code *entry);
/* Whether it is asyncio's own, or gevent's. */
bool task_frames_is_scheduler(struct cached_code *entry);
