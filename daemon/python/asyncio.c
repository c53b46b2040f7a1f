#include "daemon/python/asyncio.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"
#include "daemon/python/states.h"

#include <inttypes.h>

#define C_TASK "_asyncio.Task"
#define DEFAULT_NAME "Task-"
#define TYPES_MAX 4096
#define LIST_REPAIRS_MAX 64
/* An entry with this bit is a weak reference to the task. */
#define ENTRY_WEAK UINT64_C(1)
/* No header declares a C task. Its last members lie somewhere between these. */
#define LAST_MEMBERS_FROM 96
#define LAST_MEMBERS_TO 320
#define FIRST_MINOR_WITH_LISTS 14
/* How far to look for a module's pointer to its state, and for the state's to the offsets. */
#define MODULE_WORDS 3
#define MODULE_STATE_WORDS 64
#define LARGEST_STRUCT_BYTES (1 << 24)

/* They are neighbours in every version. From 3.14 the task's `struct list_node` follows. */
struct last_members {
	raddr_t waiter, coroutine, name, context;
};

struct list_node {
	raddr_t next, previous;
};

/* What _asyncio publishes from 3.14, in its section .AsyncioDebug. */
struct debug_offsets {
	uint64_t task_bytes, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
	uint64_t task_coroutine, task_node;
	uint64_t interp_bytes, interp_tasks;
	uint64_t state_bytes, state_loop, state_task, state_tasks;
};

static const char is_c_task, is_no_c_task;

static void add_set(address_vec *sets, raddr_t set)
{
	if (set)
		vec_push(sets, set);
}

bool asyncio_find(struct asyncio *asyncio, const struct objects *objects)
{
	address_vec interps = { 0 };

	asyncio->weak_sets.len = asyncio->sets.len = 0;
	states_interpreters(objects, &interps);
	VEC_EACH(interp, &interps) {
		raddr_t module = states_module(objects, *interp, "asyncio.tasks");
		const char *name =
			objects->python->layout->minor < 12 ? "_all_tasks" : "_scheduled_tasks";
		raddr_t weak_set = instance_attribute(objects, module, name);

		add_set(&asyncio->weak_sets, instance_attribute(objects, weak_set, "data"));
		add_set(&asyncio->sets, instance_attribute(objects, module, "_eager_tasks"));
	}
	vec_deinit(&interps);
	return asyncio->weak_sets.len;
}

void asyncio_deinit(struct asyncio *asyncio)
{
	vec_deinit(&asyncio->weak_sets);
	vec_deinit(&asyncio->sets);
	map_deinit(&asyncio->task_types);
	map_deinit(&asyncio->awaitable_types);
}

static bool written_in_c(struct asyncio *asyncio, const struct objects *objects, raddr_t task)
{
	raddr_t type = object_type(objects, task);
	const char *known = map_get(&asyncio->task_types, type);

	if (!known && type) {
		known = object_is_instance(objects, task, C_TASK) ? &is_c_task : &is_no_c_task;
		if (asyncio->task_types.len >= TYPES_MAX)
			map_deinit(&asyncio->task_types);
		map_put(&asyncio->task_types, type, (void *)known);
	}
	return known == &is_c_task;
}

static bool calibrate_by_context(struct asyncio *asyncio, const struct objects *objects,
				 raddr_t task)
{
	if (asyncio->task_waiter)
		return true;
	uint64_t bytes = remote_word(objects->mem, object_type(objects, task) +
							   objects->python->offsets.type_bytes);

	for (uint32_t at = LAST_MEMBERS_FROM; !asyncio->task_waiter && at < LAST_MEMBERS_TO &&
					      at + sizeof(struct last_members) <= bytes;
	     at += 8) {
		raddr_t context = remote_word(objects->mem,
					      task + at + offsetof(struct last_members, context));

		if (object_is_instance(objects, context, "_contextvars.Context") ||
		    object_is_instance(objects, context, "Context"))
			asyncio->task_waiter = at;
	}
	return asyncio->task_waiter;
}

uint32_t asyncio_coroutine_member(const struct asyncio *asyncio)
{
	return asyncio->task_waiter + (uint32_t)offsetof(struct last_members, coroutine);
}

static bool follows(const struct objects *objects, raddr_t node, raddr_t previous)
{
	return remote_word(objects->mem, node + offsetof(struct list_node, previous)) == previous;
}

/* Where a link has changed under the walk, it backs up to one that still holds. */
static bool walk_list(const struct objects *objects, struct remote_cache *cache, raddr_t head,
		      size_t limit, address_vec *nodes)
{
	vec_push(nodes, head);
	for (size_t repairs = 0; repairs < LIST_REPAIRS_MAX && nodes->len <= limit;) {
		raddr_t last = nodes->items[nodes->len - 1], next = remote_word(objects->mem, last);

		if (follows(objects, next, last)) {
			if (next == head)
				return true;
			vec_push(nodes, next);
			continue;
		}
		repairs++;
		remote_cache_forget(cache);
		while (nodes->len > 1 && !follows(objects, nodes->items[nodes->len - 1],
						  nodes->items[nodes->len - 2]))
			nodes->len--;
	}
	return false;
}

static bool add_list(struct asyncio *asyncio, const struct objects *objects,
		     struct remote_cache *cache, raddr_t head, address_vec *out)
{
	address_vec nodes = { 0 };
	// A thread that has not started, or is leaving, has no list.
	bool whole = !remote_word(objects->mem, head) ||
		     walk_list(objects, cache, head, ASYNCIO_MAX_TASKS - out->len, &nodes);

	for (size_t i = 1; i < nodes.len; i++)
		vec_push(out, nodes.items[i] - sizeof(struct last_members) - asyncio->task_waiter);
	vec_deinit(&nodes);
	return whole;
}

static bool holds_a_list(uint64_t struct_bytes, uint64_t head)
{
	return head && head % sizeof(raddr_t) == 0 && head < struct_bytes &&
	       struct_bytes - head >= sizeof(struct list_node) &&
	       struct_bytes < LARGEST_STRUCT_BYTES;
}

/* The table has no cookie, so it is known by agreeing with all else that this file relies on. */
static bool adopt_offsets(struct asyncio *asyncio, const struct objects *objects, raddr_t table)
{
	struct debug_offsets at;

	if (!table || !remote_read(objects->mem, table, &at, sizeof(at)))
		return false;
	uint64_t waiter = at.task_node - sizeof(struct last_members);

	if (waiter < LAST_MEMBERS_FROM || waiter >= LAST_MEMBERS_TO ||
	    at.task_coroutine != waiter + offsetof(struct last_members, coroutine) ||
	    at.task_name != waiter + offsetof(struct last_members, name) ||
	    !holds_a_list(at.task_bytes, at.task_node) ||
	    !holds_a_list(at.interp_bytes, at.interp_tasks) ||
	    !holds_a_list(at.state_bytes, at.state_tasks))
		return false;
	asyncio->task_waiter = (uint32_t)waiter;
	asyncio->interp_tasks = (uint32_t)at.interp_tasks;
	asyncio->state_tasks = (uint32_t)at.state_tasks;
	return true;
}

/* The module's state points to the table, so no file needs to be opened to find the section. */
static bool find_offsets(struct asyncio *asyncio, const struct objects *objects, raddr_t module)
{
	raddr_t members = module + object_header_bytes(objects);

	for (size_t i = 1; i < MODULE_WORDS; i++) {
		raddr_t state = remote_word(objects->mem, members + i * sizeof(raddr_t));

		for (size_t j = 0; state && j < MODULE_STATE_WORDS; j++)
			if (adopt_offsets(asyncio, objects,
					  remote_word(objects->mem, state + j * sizeof(raddr_t))))
				return true;
	}
	return false;
}

/* The _asyncio of any interpreter; 0 if none has loaded it, and so there are no C tasks. */
static raddr_t find_c_module(const struct objects *objects)
{
	address_vec interps = { 0 };
	raddr_t module = 0;

	states_interpreters(objects, &interps);
	VEC_EACH(interp, &interps)
		module = module ?: states_module(objects, *interp, "_asyncio");
	vec_deinit(&interps);
	return module && object_kind(objects, module) != OBJECT_NONE ? module : 0;
}

/* From 3.14 each thread lists its C tasks, and leaves them to its interpreter when it ends. */
static bool add_lists(struct asyncio *asyncio, const struct objects *objects,
		      struct remote_cache *cache, address_vec *out)
{
	if (!asyncio->state_tasks) {
		raddr_t module = find_c_module(objects);

		if (!module || !find_offsets(asyncio, objects, module))
			return !module;
	}
	thread_state_vec states = { 0 };
	bool whole = states_threads(objects, &states);
	raddr_t interp = 0;

	VEC_EACH(state, &states) {
		if (!whole)
			break;
		whole &= add_list(asyncio, objects, cache, state->address + asyncio->state_tasks,
				  out);
		if (state->interp != interp)
			whole &= add_list(asyncio, objects, cache,
					  (interp = state->interp) + asyncio->interp_tasks, out);
	}
	vec_deinit(&states);
	return whole;
}

bool asyncio_list(struct asyncio *asyncio, const struct objects *objects,
		  struct remote_cache *cache, address_vec *out)
{
	size_t first = out->len;
	bool whole = true;

	VEC_EACH(set, &asyncio->weak_sets)
		whole &= container_items(objects, *set, ASYNCIO_MAX_TASKS - out->len, out);
	for (size_t i = first; i < out->len; i++)
		out->items[i] |= ENTRY_WEAK;
	VEC_EACH(set, &asyncio->sets)
		whole &= container_items(objects, *set, ASYNCIO_MAX_TASKS - out->len, out);
	if (objects->python->layout->minor >= FIRST_MINOR_WITH_LISTS)
		whole &= add_lists(asyncio, objects, cache, out);
	return whole && out->len < ASYNCIO_MAX_TASKS;
}

/* Needed only where the coroutine cannot tell. The state lies a few members before the waiter. */
static bool c_task_is_done(const struct asyncio *asyncio, const struct objects *objects,
			   raddr_t task)
{
	unsigned minor = objects->python->layout->minor;
	uint32_t before = minor == 8 ? 32 : minor <= 10 ? 64 : minor <= 12 ? 40 : 16;

	return (uint32_t)remote_word(objects->mem, task + asyncio->task_waiter - before) != 0;
}

static raddr_t unless_none(const struct objects *objects, raddr_t object)
{
	return object_kind(objects, object) == OBJECT_NONE ? 0 : object;
}

static bool read_python_task(const struct objects *objects, struct task *task)
{
	raddr_t state = instance_attribute(objects, task->address, "_state");

	task->loop = instance_attribute(objects, task->address, "_loop");
	task->coroutine = instance_attribute(objects, task->address, "_coro");
	task->name = instance_attribute(objects, task->address, "_name");
	task->context = instance_attribute(objects, task->address, "_context");
	task->waiter =
		unless_none(objects, instance_attribute(objects, task->address, "_fut_waiter"));
	// While it is pending, the class holds its state.
	return !state || object_is_string(objects, state, "PENDING");
}

static bool read_c_task(struct asyncio *asyncio, const struct objects *objects, struct task *task)
{
	struct last_members members;

	if (!calibrate_by_context(asyncio, objects, task->address) ||
	    !remote_read(objects->mem, task->address + asyncio->task_waiter, &members,
			 sizeof(members)))
		return false;
	task->loop = remote_word(objects->mem, task->address + object_header_bytes(objects));
	task->coroutine = members.coroutine;
	task->name = members.name;
	task->context = members.context;
	task->waiter = members.waiter;
	return true;
}

bool asyncio_read_task(struct asyncio *asyncio, const struct objects *objects, raddr_t entry,
		       chain_vec *chains, struct task *out)
{
	raddr_t task =
		entry & ENTRY_WEAK ? weak_reference_target(objects, entry - ENTRY_WEAK) : entry;
	bool in_c = written_in_c(asyncio, objects, task);

	*out = (struct task){ .address = task, .in_c = in_c, .first_link = chains->len };
	if (!(in_c ? read_c_task(asyncio, objects, out) : read_python_task(objects, out)) ||
	    !out->coroutine)
		return false;
	out->state =
		coroutine_read_chain(objects, &asyncio->awaitable_types, out->coroutine, chains);
	out->link_count = chains->len - out->first_link;
	if (out->state == COROUTINE_OPAQUE)
		return !in_c || !c_task_is_done(asyncio, objects, task);
	return out->state != COROUTINE_FINISHED;
}

bool asyncio_task_woke(const struct asyncio *asyncio, const struct objects *objects,
		       const struct task *task)
{
	if (!task->waiter)
		return false;
	return task->waiter !=
	       (task->in_c ? remote_word(objects->mem, task->address + asyncio->task_waiter)
			   : instance_attribute(objects, task->address, "_fut_waiter"));
}

bool asyncio_task_name(const struct objects *objects, const struct task *task, struct buffer *out)
{
	size_t start = out->len;
	int64_t number;

	buffer_extend(out, 0);
	// From 3.12 the default name is made only when someone asks for it.
	if (object_read_integer(objects, task->name, &number)) {
		buffer_printf(out, DEFAULT_NAME "%" PRId64, number);
		return false;
	}
	if (!(object_type_flags(objects, task->name) & TYPE_IS_STRING) ||
	    !object_read_string(objects, task->name, out))
		return false;
	const char *name = out->data + start;

	if (!text_starts_with(name, DEFAULT_NAME))
		return *name;
	name += strlen(DEFAULT_NAME);
	return !*name || name[strspn(name, "0123456789")];
}

bool asyncio_owns_file(const char *file)
{
	static const char folder[] = "/asyncio/";
	const char *end = text_basename(file),
		   *start = end - MIN(strlen(folder), (size_t)(end - file));

	// Other packages, such as redis and SQLAlchemy, have a folder of the same name.
	return text_starts_with(start, folder) && !strstr(file, "-packages/");
}
