/* The asyncio tasks of one process, whether written in C or in Python. */
#pragma once

#include "daemon/python/container.h"
#include "daemon/python/coroutine.h"
#include "daemon/remote/cache.h"

#define ASYNCIO_MAX_TASKS 1000000

/* What has been learnt of a process. All zeroes is nothing yet. */
struct asyncio {
	address_vec weak_sets, sets; /* in which it registers tasks */
	uint32_t task_waiter;	     /* that member's offset in a C task; 0 until one is seen */
	uint32_t state_tasks, interp_tasks; /* from 3.14, those of the heads of its lists */
	struct map task_types, awaitable_types;
};

struct task {
	raddr_t address, loop, coroutine, name, context;
	raddr_t waiter; /* the future that it is suspended on, or 0; a greenlet's top frame */
	enum coroutine_state state;
	bool in_c;
	pid_t inner_tid;	       /* of a greenlet's thread; 0 for one of asyncio's tasks */
	size_t first_link, link_count; /* in the chains that it was read into */
};

/* False if no interpreter has imported asyncio. It costs a read for each module. */
MUST_CHECK bool asyncio_find(struct asyncio *asyncio, const struct objects *objects);
void asyncio_deinit(struct asyncio *asyncio);

/*
 * Appends an entry for each registered task, finished ones too: a number that stays the same while
 * the task lives. `cache` is the memory of `objects`. False if some may be missing.
 */
MUST_CHECK bool asyncio_list(struct asyncio *asyncio, const struct objects *objects,
			     struct remote_cache *cache, address_vec *out);
/* False for a task that has finished or gone. Its chain of coroutines is appended to `chains`. */
MUST_CHECK bool asyncio_read_task(struct asyncio *asyncio, const struct objects *objects,
				  raddr_t entry, chain_vec *chains, struct task *out);
/* Where a C task has its coroutine. Call it only once `task_waiter` is known. */
uint32_t asyncio_coroutine_member(const struct asyncio *asyncio);
/* Whether a task that was read as waiting has since been woken. */
bool asyncio_task_woke(const struct asyncio *asyncio, const struct objects *objects,
		       const struct task *task);
/* Appends its name, and says whether the program gave it that. */
bool asyncio_task_name(const struct objects *objects, const struct task *task, struct buffer *out);

/* Whether a code object's file is part of the package. */
bool asyncio_owns_file(const char *file);
