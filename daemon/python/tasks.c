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

/* Appends the frames that the root has called, where these end by driving a running greenlet. */
static bool add_through_greenlet(const struct greenlets *greenlets, const struct objects *objects,
				 const struct thread_state *state, raddr_t root, chain_vec *chains)
{
	raddr_t driver = greenlets_driver(greenlets, objects, state->inner_tid);
	size_t first = chains->len, at = 0;
	chain_vec waiting = { 0 };

	if (driver && greenlet_read_frames(objects, driver, &waiting))
		while (at < waiting.len && waiting.items[at].frame.address != root)
			at++;
	bool found = at < waiting.len;

	while (++at < waiting.len)
		vec_push(chains, waiting.items[at]);
	vec_deinit(&waiting);
	if (found && coroutine_add_running(objects, state->address, 0, chains) &&
	    greenlets_driver(greenlets, objects, state->inner_tid) == driver)
		return true;
	chains->len = first;
	return false;
}

static bool add_running(const struct greenlets *greenlets, const struct objects *objects,
			const struct thread_state *state, const struct task *task,
			chain_vec *chains)
{
	if (task->inner_tid) {
		bool is_read = state->inner_tid == task->inner_tid &&
			       coroutine_add_running(objects, state->address, 0, chains) &&
			       greenlets_is_current(greenlets, objects, task);

		chains->len = is_read ? chains->len : task->first_link;
		return is_read;
	}
	raddr_t root = chains->items[task->first_link].frame.address;

	if (!coroutine_add_running(objects, state->address, root, chains) &&
	    !add_through_greenlet(greenlets, objects, state, root, chains))
		return false;
	chains->items[task->first_link].frame.position =
		coroutine_read_frame(objects, root).position;
	return true;
}

void tasks_read_running(const struct greenlets *greenlets, const struct objects *objects,
			const thread_state_vec *states, chain_vec *chains, struct task *task)
{
	VEC_EACH(state, states)
		if (add_running(greenlets, objects, state, task, chains))
			break;
	task->link_count = chains->len - task->first_link;
	task->waiter = 0;
}

bool tasks_has_moved(const struct asyncio *asyncio, const struct greenlets *greenlets,
		     const struct objects *objects, const struct task *task)
{
	if (!task->inner_tid)
		return asyncio_task_woke(asyncio, objects, task);
	if (task->state == COROUTINE_RUNNING)
		return !task->link_count;
	return task->waiter != greenlet_top_frame(&greenlets->layout, objects, task->address) &&
	       task->state == COROUTINE_SUSPENDED;
}

bool tasks_name(const struct objects *objects, const struct task *task, struct buffer *out)
{
	return task->inner_tid ? greenlets_task_name(objects, task, out)
			       : asyncio_task_name(objects, task, out);
}
