/*
 * A process's tasks of both kinds: asyncio's, and gevent's greenlets. These do what their namesakes
 * in asyncio.h do, for whichever kinds have been found.
 */
#pragma once

#include "daemon/python/greenlet_list.h"
#include "daemon/python/states.h"

MUST_CHECK bool tasks_list(struct asyncio *asyncio, struct greenlets *greenlets,
			   const struct objects *objects, struct remote_cache *cache,
			   address_vec *out);
MUST_CHECK bool tasks_read(struct asyncio *asyncio, struct greenlets *greenlets,
			   const struct objects *objects, raddr_t entry, chain_vec *chains,
			   struct task *out);
/*
 * For a task that was read as running, whose chain is the last in `chains`: completes that from the
 * thread that runs it. `objects` must not be cached.
 */
void tasks_read_running(const struct greenlets *greenlets, const struct objects *objects,
			const thread_state_vec *states, chain_vec *chains, struct task *task);
/* Whether what was read of a task is out of date by now. `objects` must not be cached. */
bool tasks_has_moved(const struct asyncio *asyncio, const struct greenlets *greenlets,
		     const struct objects *objects, const struct task *task);
bool tasks_name(const struct objects *objects, const struct task *task, struct buffer *out);
