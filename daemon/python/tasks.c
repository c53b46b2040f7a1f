#include "daemon/python/tasks.h"

bool tasks_list(struct asyncio *asyncio, struct greenlets *greenlets, const struct objects *objects,
		struct remote_cache *cache, address_vec *out)
{
	struct objects uncached = { cache->behind, objects->python, objects->kinds };

	return (!asyncio->weak_sets.len || asyncio_list(asyncio, objects, cache, out)) &&
	       greenlets_list(greenlets, &uncached, out);
}

bool tasks_read(struct asyncio *asyncio, struct greenlets *greenlets, const struct objects *objects,
		raddr_t entry, chain_vec *chains, struct task *out)
{
	if (greenlets_own_entry(entry))
		return greenlets_read_task(greenlets, objects, entry, chains, out);
	if (!asyncio_read_task(asyncio, objects, entry, chains, out))
		return false;
	greenlet_splice(&greenlets->layout, objects, chains, out);
	return true;
}

bool tasks_name(const struct objects *objects, const struct task *task, struct buffer *out)
{
	return task->inner_tid ? greenlets_task_name(objects, task, out)
			       : asyncio_task_name(objects, task, out);
}
