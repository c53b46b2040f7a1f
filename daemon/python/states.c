#include "daemon/python/states.h"

static int32_t read_int(const struct objects *objects, raddr_t address)
{
	int32_t value;

	return remote_read(objects->mem, address, &value, sizeof(value)) ? value : 0;
}

static bool is_listed(const address_vec *list, size_t from, raddr_t address)
{
	for (size_t i = from; i < list->len; i++)
		if (list->items[i] == address)
			return true;
	return false;
}

bool states_interpreters(const struct objects *objects, address_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t link = objects->python->runtime + at->runtime_interpreters, interp;
	size_t first = out->len;

	while (remote_read(objects->mem, link, &interp, sizeof(interp))) {
		if (!interp)
			return true;
		if (out->len - first == INTERPRETERS_MAX || is_listed(out, first, interp))
			break;
		vec_push(out, interp);
		link = interp + at->interp_next;
	}
	return false;
}

static struct thread_state read_state(const struct objects *objects, raddr_t state)
{
	const struct python_offsets *at = &objects->python->offsets;
	struct thread_state result = {
		.address = state,
		.interp = remote_word(objects->mem, state + at->state_interp),
		.pthread = remote_word(objects->mem, state + at->state_pthread),
	};

	// The state's own copy of the id is stale after some forks; the descriptor never is.
	if (!objects->python->pthread_tid)
		result.inner_tid = read_int(objects, state + at->state_tid);
	else if (result.pthread)
		result.inner_tid = read_int(objects, result.pthread + objects->python->pthread_tid);
	return result;
}

static bool add_threads(const struct objects *objects, raddr_t interp, thread_state_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t link = interp + at->interp_threads, address;
	AUTO(map_deinit) struct map seen = { 0 };

	while (remote_read(objects->mem, link, &address, sizeof(address))) {
		if (!address)
			return true;
		struct thread_state state = read_state(objects, address);

		if (state.interp != interp || map_get(&seen, address) ||
		    out->len >= THREAD_STATES_MAX)
			break;
		map_put(&seen, address, out);
		vec_push(out, state);
		link = address + at->state_next;
	}
	return false;
}

bool states_threads(const struct objects *objects, thread_state_vec *out)
{
	address_vec interps = { 0 };
	bool whole = states_interpreters(objects, &interps);

	VEC_EACH(interp, &interps)
		whole &= add_threads(objects, *interp, out);
	vec_deinit(&interps);
	return whole;
}

raddr_t states_main_interpreter(const struct objects *objects)
{
	const struct interpreter *python = objects->python;

	return remote_word(objects->mem, python->runtime + python->offsets.runtime_interpreters +
						 sizeof(raddr_t));
}

raddr_t states_top_frame(const struct objects *objects, raddr_t state)
{
	const struct python_offsets *at = &objects->python->offsets;

	if (at->state_frame)
		return remote_word(objects->mem, state + at->state_frame);
	raddr_t cframe = remote_word(objects->mem, state + at->state_cframe);

	return cframe ? remote_word(objects->mem, cframe + at->cframe_frame) : 0;
}

raddr_t states_gil(const struct objects *objects, raddr_t interp)
{
	const struct python_offsets *at = &objects->python->offsets;

	if (at->runtime_gil)
		return objects->python->runtime + at->runtime_gil;
	raddr_t gil = remote_word(objects->mem, interp + at->interp_gil);

	// A free-threaded GIL begins with whether it is turned on.
	return objects->python->layout->free_threaded && !read_int(objects, gil) ? 0 : gil;
}

raddr_t states_gil_holder(const struct objects *objects, raddr_t interp)
{
	const struct python_offsets *at = &objects->python->offsets;

	if (at->runtime_current_state)
		return remote_word(objects->mem,
				   objects->python->runtime + at->runtime_current_state);
	raddr_t gil = states_gil(objects, interp);

	return gil && read_int(objects, gil + at->gil_locked) == 1
		       ? remote_word(objects->mem, gil + at->gil_holder)
		       : 0;
}

raddr_t states_module(const struct objects *objects, raddr_t interp, const char *name)
{
	const struct python_offsets *at = &objects->python->offsets;

	return dict_find(objects, remote_word(objects->mem, interp + at->interp_modules), name);
}
