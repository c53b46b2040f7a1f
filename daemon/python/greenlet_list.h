/*
 * The greenlets of one process. Nothing registers them, so their bodies are found among pymalloc's
 * blocks. Those of a thread that runs gevent's hub count as tasks, except for the hub itself.
 */
#pragma once

#include "daemon/python/greenlet.h"

struct greenlet_thread {
	struct main_greenlet main;
	pid_t inner_tid; /* 0 if it could not be told */
	raddr_t stack;	 /* an address in its C stack */
	bool is_in_plan; /* the caller's to set */
	raddr_t hub;	 /* its body, or 0 */
};

/* What has been learnt of a process. All zeroes is nothing yet. */
struct greenlets {
	struct greenlet_layout layout;
	struct pools pools;
	raddr_t type;
	raddr_t vtable; /* the first word of every body but a main one; 0 until one is seen */
	size_t body_bytes;
	VEC(struct greenlet_thread) threads;
};

/*
 * Finds the threads that use greenlets, by a sweep of the heap, which may have to be tried again.
 * `interpreter` is CPython's own module.
 */
void greenlets_find(struct greenlets *greenlets, const struct objects *objects,
		    const struct module *interpreter);
void greenlets_deinit(struct greenlets *greenlets);
/* NULL for a thread that was not seen to use any. */
struct greenlet_thread *greenlets_thread(const struct greenlets *greenlets, pid_t inner_tid);
bool greenlets_have_hub(const struct greenlets *greenlets);
/*
 * A coroutine that has switched from its thread's main greenlet to another waits for that one, as
 * async SQLAlchemy's do. Gives it as the top frame of the main greenlet, or else 0.
 */
raddr_t greenlets_driver(const struct greenlets *greenlets, const struct objects *objects,
			 pid_t inner_tid);

/*
 * As their namesakes in asyncio.h. The entries can share a list with asyncio's. A running greenlet
 * is given no frames. Listing reads whole pools, so it needs no cache.
 */
MUST_CHECK bool greenlets_list(struct greenlets *greenlets, const struct objects *objects,
			       address_vec *out);
bool greenlets_own_entry(raddr_t entry);
MUST_CHECK bool greenlets_read_task(const struct greenlets *greenlets,
				    const struct objects *objects, raddr_t entry, chain_vec *chains,
				    struct task *out);
bool greenlets_task_name(const struct objects *objects, const struct task *task,
			 struct buffer *out);
/* Whether the task is the greenlet that its thread runs now. */
bool greenlets_is_current(const struct greenlets *greenlets, const struct objects *objects,
			  const struct task *task);
bool gevent_owns_file(const char *file);
