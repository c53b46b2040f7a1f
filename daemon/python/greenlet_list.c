#include "daemon/python/greenlet_list.h"

#include "common/base/text.h"
#include "daemon/python/instance.h"
#include "daemon/python/states.h"

#include <inttypes.h>

#define ENTRY_GREENLET UINT64_C(2)
/* Its vtables lie in the same library as its type, and so no further away than this. */
#define LIBRARY_MAX_BYTES (UINT64_C(1) << 20)
#define THREADS_MAX 256
#define DEFAULT_NAME "Greenlet-"
#define MAIN_NAME "main greenlet"

struct search {
	struct greenlets *greenlets;
	const struct objects *objects;
	address_vec *entries; /* NULL while only threads are wanted */
};

/* The C library puts a thread's descriptor at the top of its stack, unless it is the first one. */
static pid_t thread_with_stack(const struct objects *objects, raddr_t address)
{
	struct thread_state nearest = { .pthread = UINT64_MAX };
	thread_state_vec states = { 0 };

	if (states_threads(objects, &states) && states.len) {
		nearest.inner_tid = states.items[states.len - 1].inner_tid;
		VEC_EACH(state, &states)
			if (state->pthread > address && state->pthread <= nearest.pthread)
				nearest = *state;
	}
	vec_deinit(&states);
	return nearest.inner_tid;
}

static struct greenlet_thread *thread_of_main(const struct greenlets *greenlets, raddr_t object)
{
	VEC_EACH(thread, &greenlets->threads)
		if (thread->main.object == object)
			return thread;
	return NULL;
}

/* NULL unless the object is a main greenlet that has switched, and so has a place in a stack. */
static struct greenlet_thread *add_thread(struct search *search, raddr_t object)
{
	struct greenlets *greenlets = search->greenlets;
	struct greenlet_thread *known = thread_of_main(greenlets, object), thread = { 0 };

	if (known || greenlets->threads.len == THREADS_MAX ||
	    !greenlet_read_main(&greenlets->layout, search->objects, object, &thread.main))
		return known;
	thread.stack =
		remote_word(search->objects->mem, thread.main.body + greenlets->layout.stack);

	if (thread.stack <= 1 ||
	    !(thread.inner_tid = thread_with_stack(search->objects, thread.stack)))
		return NULL;
	vec_push(&greenlets->threads, thread);
	return &greenlets->threads.items[greenlets->threads.len - 1];
}

static void forget_ended(struct greenlets *greenlets, const struct objects *objects)
{
	for (size_t i = greenlets->threads.len; i-- > 0;) {
		struct greenlet_thread *thread = &greenlets->threads.items[i];
		raddr_t record = remote_word(objects->mem, thread->main.thread_pointer);

		if (remote_word(objects->mem, record) != thread->main.object)
			vec_swap_remove(&greenlets->threads, i);
		else if (remote_word(objects->mem, thread->hub) != greenlets->vtable ||
			 !remote_word(objects->mem, thread->hub + greenlets->layout.stack))
			thread->hub = 0;
	}
}

static bool on_body(void *context, const struct pool_block *block)
{
	struct search *search = context;
	const struct greenlet_layout *layout = &search->greenlets->layout;

	if (block->words[0] != search->greenlets->vtable ||
	    block->bytes != search->greenlets->body_bytes)
		return false;
	if (!block->words[layout->stack / sizeof(raddr_t)])
		return true;
	struct greenlet_thread *thread =
		add_thread(search, block->words[layout->main / sizeof(raddr_t)]);

	if (thread && !thread->hub &&
	    object_is_instance(search->objects, block->words[layout->self / sizeof(raddr_t)],
			       "Hub"))
		thread->hub = block->address;
	if (thread && search->entries && thread->hub != block->address)
		vec_push(search->entries, block->address | ENTRY_GREENLET);
	return true;
}

static bool on_any_block(void *context, const struct pool_block *block)
{
	struct search *search = context;
	struct greenlets *greenlets = search->greenlets;
	const struct greenlet_layout *layout = &greenlets->layout;

	if (greenlets->type - block->words[0] > LIBRARY_MAX_BYTES || on_body(search, block))
		return false;
	raddr_t object = greenlet_of_block(search->objects, block);

	if (add_thread(search, object) || greenlets->vtable ||
	    !greenlet_learn(&greenlets->layout, search->objects, object) ||
	    MAX(layout->self, layout->main) >= block->bytes)
		return false;
	greenlets->vtable = block->words[0];
	greenlets->body_bytes = block->bytes;
	return on_body(search, block);
}

void greenlets_find(struct greenlets *greenlets, const struct objects *objects,
		    const struct module *interpreter)
{
	raddr_t module =
		states_module(objects, states_main_interpreter(objects), "greenlet._greenlet");

	greenlets->type = module ? instance_attribute(objects, module, "greenlet") : 0;
	forget_ended(greenlets, objects);
	if (greenlets->type && pools_find(&greenlets->pools, objects, module, interpreter))
		pools_sweep(&greenlets->pools, objects, GREENLET_BODY_LEAST_BYTES,
			    GREENLET_BODY_MOST_BYTES, on_any_block,
			    &(struct search){ greenlets, objects, NULL });
}

void greenlets_deinit(struct greenlets *greenlets)
{
	greenlet_layout_deinit(&greenlets->layout);
	pools_deinit(&greenlets->pools);
	vec_deinit(&greenlets->threads);
}

struct greenlet_thread *greenlets_thread(const struct greenlets *greenlets, pid_t inner_tid)
{
	VEC_EACH(thread, &greenlets->threads)
		if (thread->inner_tid == inner_tid)
			return thread;
	return NULL;
}

bool greenlets_have_hub(const struct greenlets *greenlets)
{
	VEC_EACH(thread, &greenlets->threads)
		if (thread->hub)
			return true;
	return false;
}

raddr_t greenlets_driver(const struct greenlets *greenlets, const struct objects *objects,
			 pid_t inner_tid)
{
	const struct greenlet_thread *thread = greenlets_thread(greenlets, inner_tid);
	const struct python_offsets *at = &objects->python->offsets;

	if (!thread)
		return 0;
	raddr_t top_frame = greenlet_top_frame(&greenlets->layout, objects, thread->main.object);
	raddr_t frame = at->frame_object_frame
				? remote_word(objects->mem, top_frame + at->frame_object_frame)
				: top_frame;
	raddr_t code = coroutine_read_frame(objects, frame).code;

	return top_frame && remote_word(objects->mem, code + at->code_flags) & CO_COROUTINE
		       ? top_frame
		       : 0;
}

bool greenlets_list(struct greenlets *greenlets, const struct objects *objects, address_vec *out)
{
	if (!greenlets_have_hub(greenlets))
		return true;
	forget_ended(greenlets, objects);
	bool whole = pools_look(&greenlets->pools, objects, greenlets->body_bytes, on_body,
				&(struct search){ greenlets, objects, out });

	VEC_EACH(thread, &greenlets->threads) {
		// Without the pools it takes another sweep, for which a missing hub is the sign.
		thread->hub = whole ? thread->hub : 0;
		if (thread->hub)
			vec_push(out, thread->main.body | ENTRY_GREENLET);
	}
	return whole;
}

bool greenlets_own_entry(raddr_t entry)
{
	return entry & ENTRY_GREENLET;
}

/* Gives the greenlet's object too. */
static const struct greenlet_thread *thread_of_body(const struct greenlets *greenlets,
						    const struct objects *objects, raddr_t body,
						    raddr_t *out_object)
{
	VEC_EACH(thread, &greenlets->threads)
		if (thread->main.body == body) {
			*out_object = thread->main.object;
			return thread;
		}
	if (remote_word(objects->mem, body) != greenlets->vtable)
		return NULL;
	*out_object = remote_word(objects->mem, body + greenlets->layout.self);
	return thread_of_main(greenlets, remote_word(objects->mem, body + greenlets->layout.main));
}

bool greenlets_is_current(const struct greenlets *greenlets, const struct objects *objects,
			  const struct task *task)
{
	const struct greenlet_thread *thread = thread_of_main(greenlets, task->loop);
	raddr_t record = thread ? remote_word(objects->mem, thread->main.thread_pointer) : 0;

	// The thread's record begins with its main greenlet and its current one.
	return record && remote_word(objects->mem, record + sizeof(raddr_t)) == task->address;
}

bool greenlets_read_task(const struct greenlets *greenlets, const struct objects *objects,
			 raddr_t entry, chain_vec *chains, struct task *out)
{
	const struct greenlet_layout *layout = &greenlets->layout;
	raddr_t body = entry - ENTRY_GREENLET, object;
	const struct greenlet_thread *thread = thread_of_body(greenlets, objects, body, &object);

	if (!thread || !thread->hub || thread->hub == body ||
	    !remote_word(objects->mem, body + layout->stack))
		return false;
	raddr_t top_frame = remote_word(objects->mem, body + greenlet_top_frame_offset(layout));

	*out = (struct task){
		.address = object,
		.loop = thread->main.object,
		.inner_tid = thread->inner_tid,
		.context = remote_word(objects->mem, body + greenlet_context_offset(layout)),
		.state = COROUTINE_RUNNING,
		.first_link = chains->len,
	};
	// One that is suspended in Cython's code alone has no frame to show.
	if (!top_frame && remote_word(objects->mem, body + greenlet_saved_bytes_offset(layout)))
		out->state = COROUTINE_OPAQUE;
	if (top_frame && greenlet_read_frames(objects, top_frame, chains))
		out->state = COROUTINE_SUSPENDED;
	if (out->state != COROUTINE_RUNNING)
		out->waiter = top_frame ?: thread->hub;
	out->link_count = chains->len - out->first_link;
	return true;
}

bool greenlets_task_name(const struct objects *objects, const struct task *task, struct buffer *out)
{
	size_t start = out->len;

	if (task->address == task->loop) {
		buffer_puts(out, MAIN_NAME);
		return true;
	}
	// gevent makes up the default name only when someone asks for it.
	raddr_t name = instance_attribute(objects, task->address, "name");

	if (object_kind(objects, name) != OBJECT_STRING ||
	    !object_read_string(objects, name, out) || out->len == start) {
		buffer_truncate(out, start);
		buffer_printf(out, DEFAULT_NAME "0x%" PRIx64, task->address);
	}
	return !text_starts_with(out->data + start, DEFAULT_NAME);
}

bool gevent_owns_file(const char *file)
{
	return strstr(file, "-packages/gevent/");
}
