#include "daemon/python/threadname.h"

#include "daemon/python/instance.h"
#include "daemon/python/states.h"

#define ATTRIBUTES_MAX 256
#define GLOBALS_MAX 1024

static void find_table(struct thread_roster *roster, const struct objects *objects)
{
	raddr_t module = states_module(objects, states_main_interpreter(objects), "threading");
	dict_item_vec globals = { 0 };

	if (module && instance_items(objects, module, GLOBALS_MAX, &globals)) {
		roster->table = dict_items_find(objects, &globals, "_active");
		roster->main_thread = dict_items_find(objects, &globals, "_main_thread");
	}
	vec_deinit(&globals);
}

static void read_roster(struct thread_roster *roster, const struct objects *objects)
{
	roster->read = true;
	if (!roster->table || !roster->main_thread)
		find_table(roster, objects);
	if (!dict_items(objects, roster->table, THREAD_STATES_MAX, &roster->unread))
		roster->table = 0;
}

/* Newest first, since that is where a thread that has just started stands. */
static raddr_t search(struct thread_roster *roster, const struct objects *objects, uint64_t pthread)
{
	int64_t ident;

	while (roster->unread.len && !map_get(&roster->threads, pthread)) {
		struct dict_item item = roster->unread.items[--roster->unread.len];

		if (object_read_integer(objects, item.key, &ident) && ident && item.value)
			map_put(&roster->threads, (uint64_t)ident, (void *)item.value);
	}
	return (raddr_t)map_get(&roster->threads, pthread);
}

raddr_t thread_roster_find(struct thread_roster *roster, const struct objects *objects,
			   struct thread_ids ids)
{
	if (!roster->read)
		read_roster(roster, objects);
	raddr_t thread = search(roster, objects, ids.pthread);

	// gevent files the main thread under the id of its greenlet.
	if (!thread && ids.is_main)
		thread = roster->main_thread;
	// For a thread that it did not start, threading makes up a name that says nothing.
	return thread && !object_is_instance(objects, thread, "_DummyThread") ? thread : 0;
}

void thread_roster_expire(struct thread_roster *roster)
{
	map_deinit(&roster->threads);
	vec_deinit(&roster->unread);
	roster->read = false;
}

void thread_roster_deinit(struct thread_roster *roster)
{
	thread_roster_expire(roster);
	*roster = (struct thread_roster){ 0 };
}

static bool has_number(const struct objects *objects, const dict_item_vec *attributes,
		       const char *name, int64_t wanted)
{
	int64_t number;

	return object_read_integer(objects, dict_items_find(objects, attributes, name), &number) &&
	       number == wanted;
}

/* An ident is used again as soon as its thread has gone. The native id is stale after a fork. */
static bool belongs_to(const struct objects *objects, const dict_item_vec *attributes,
		       struct thread_ids ids)
{
	return has_number(objects, attributes, "_native_id", ids.inner_tid) ||
	       (ids.is_main && has_number(objects, attributes, "_ident", (int64_t)ids.pthread));
}

bool thread_name_read(const struct objects *objects, raddr_t thread, struct thread_ids ids,
		      struct buffer *out)
{
	dict_item_vec attributes = { 0 };
	raddr_t name = 0;

	if (thread && instance_items(objects, thread, ATTRIBUTES_MAX, &attributes) &&
	    belongs_to(objects, &attributes, ids))
		name = dict_items_find(objects, &attributes, "_name");
	vec_deinit(&attributes);
	return object_type_flags(objects, name) & TYPE_IS_STRING &&
	       object_read_string(objects, name, out);
}
