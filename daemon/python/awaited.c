#include "daemon/python/awaited.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"
#include "daemon/python/variables.h"

#include <math.h>

/* asyncio's functions that keep what they wait for, or a timer, in variables of these names. */
static const struct waiter {
	const char *function, *futures, *delay, *timer;
} waiters[] = {
	{ "sleep", NULL, "delay", "h" },
	{ "wait_for", "fut", "timeout", "timeout_handle" },
	{ "_wait", "fs", "timeout", "timeout_handle" },
	{ "_cancel_and_wait", "fut", NULL, NULL },
}, no_waiter;

static const struct waiter *waiter_named(const char *function)
{
	for (size_t i = 0; i < ARRAY_LEN(waiters); i++)
		if (text_equal(waiters[i].function, function))
			return &waiters[i];
	return &no_waiter;
}

/* A failure leaves out some of them, which is all that can be done about it. */
static bool add_items(const struct objects *objects, raddr_t container, address_vec *out)
{
	return out->len < ASYNCIO_MAX_TASKS &&
	       container_items(objects, container, ASYNCIO_MAX_TASKS - out->len, out);
}

static void add_gathered(const struct objects *objects, size_t from, address_vec *out)
{
	AUTO(map_deinit) struct map opened = { 0 };

	for (size_t i = from; i < out->len; i++) {
		raddr_t future = out->items[i];

		if (map_get(&opened, future) ||
		    !object_is_instance(objects, future, "_GatheringFuture"))
			continue;
		map_put(&opened, future, out);
		add_items(objects, instance_attribute(objects, future, "_children"), out);
	}
}

void awaited_futures(const struct objects *objects, const struct task *task, address_vec *out)
{
	if (!task->waiter)
		return;
	vec_push(out, task->waiter);
	add_gathered(objects, out->len - 1, out);
}

void awaited_in_frame(const struct objects *objects, const struct captured_frame *frame,
		      const char *function, address_vec *out)
{
	const char *name = waiter_named(function)->futures;
	raddr_t futures = name ? variables_find(objects, frame, name) : 0;
	size_t from = out->len;

	if (futures && !add_items(objects, futures, out))
		vec_push(out, futures);
	add_gathered(objects, from, out);
}

static bool read_seconds(const struct objects *objects, raddr_t number, double *out)
{
	int64_t whole;

	if (object_read_integer(objects, number, &whole)) {
		*out = (double)whole;
		return true;
	}
	return object_kind(objects, number) == OBJECT_FLOAT &&
	       remote_read(objects->mem, number + objects->python->offsets.float_value, out,
			   sizeof(*out)) &&
	       isfinite(*out);
}

bool awaited_timer(const struct objects *objects, const struct captured_frame *frame,
		   const char *function, struct await_timer *out)
{
	const struct waiter *waiter = waiter_named(function);
	raddr_t timer = waiter->timer ? variables_find(objects, frame, waiter->timer) : 0;
	double delay_s, end_s;

	if (!timer ||
	    !read_seconds(objects, variables_find(objects, frame, waiter->delay), &delay_s) ||
	    !read_seconds(objects, instance_attribute(objects, timer, "_when"), &end_s))
		return false;
	*out = (struct await_timer){ end_s - delay_s, end_s };
	return true;
}

static raddr_t first_item(const struct objects *objects, raddr_t container)
{
	address_vec items = { 0 };
	raddr_t first =
		container_items(objects, container, 1, &items) && items.len ? items.items[0] : 0;

	vec_deinit(&items);
	return first;
}

/* A group has its method called back when each of its tasks is done, before anything else is. */
raddr_t awaited_by_group(const struct objects *objects, const struct task *task)
{
	raddr_t second_member = object_header_bytes(objects) + sizeof(raddr_t), method;

	if (task->in_c)
		method = remote_word(objects->mem, task->address + second_member);
	else
		method = first_item(objects,
				    first_item(objects, instance_attribute(objects, task->address,
									   "_callbacks")));
	if (!object_is_instance(objects, method, "method"))
		return 0;
	raddr_t group = remote_word(objects->mem, method + second_member);

	return object_is_instance(objects, group, "TaskGroup")
		       ? instance_attribute(objects, group, "_parent_task")
		       : 0;
}
