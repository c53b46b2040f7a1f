/*
 * Notices which threads of a process use greenlets. Finding them takes a sweep of the heap, so it
 * is tried only when a sample hints at them, and ever less often while it finds nothing new.
 * Where a thread runs greenlets without a hub, the tracer is told how to join their stacks.
 */
#pragma once

#include "daemon/reader/model/sampler.h"
#include "daemon/reader/tasks/task_frames.h"

/*
 * For each sample. `has_run_loop` says that its thread has been seen in one of asyncio's loops.
 * Returns whether the thread runs gevent's hub.
 */
bool greenlet_watch_note(struct sampler *sampler, struct image *image, pid_t inner_tid,
			 const struct loop_frames *found, bool has_run_loop);
