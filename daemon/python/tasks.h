/*
 * A process's tasks of both kinds: asyncio's, and gevent's greenlets. These do what their namesakes
 * in asyncio.h do, for whichever kinds have been found.
 */
#pragma once

#include "daemon/python/greenlet_list.h"

MUST_CHECK bool tasks_list(struct asyncio *asyncio, struct greenlets *greenlets,
			   const struct objects *objects, struct remote_cache *cache,
			   address_vec *out);
MUST_CHECK bool tasks_read(struct asyncio *asyncio, struct greenlets *greenlets,
			   const struct objects *objects, raddr_t entry, chain_vec *chains,
			   struct task *out);
bool tasks_name(const struct objects *objects, const struct task *task, struct buffer *out);
