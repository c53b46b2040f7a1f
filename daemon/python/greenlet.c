#include "daemon/python/greenlet.h"

#include "daemon/python/variables.h"

#include <string.h>

#define GREENLET_TYPE "greenlet.greenlet"
#define BODY_WORDS (GREENLET_BODY_MOST_BYTES / sizeof(raddr_t))
/* Where a main greenlet's part of the C stack ends. This follows where it starts. */
#define ENDLESS_STACK UINT64_MAX
#define DRIVER_FUNCTION "greenlet_spawn"
#define DRIVER_VARIABLE "context"
#define CODES_MAX 16384

static const char is_driver, is_no_driver;

/* greenlet.h publishes this much: a list of weak references, a dict, and then the body. */
static raddr_t body_of(const struct objects *objects, raddr_t object)
{
	return remote_word(objects->mem,
			   object + object_header_bytes(objects) + 2 * sizeof(raddr_t));
}

static bool is_greenlet(const struct objects *objects, raddr_t object)
{
	return object && object % sizeof(raddr_t) == 0 &&
	       object_is_instance(objects, object, GREENLET_TYPE);
}

/* What lies past its end is read too, as far as there is memory. */
static raddr_t read_body(const struct objects *objects, raddr_t object, raddr_t out[BODY_WORDS])
{
	struct remote_block block = { body_of(objects, object), out, GREENLET_BODY_MOST_BYTES };

	memset(out, 0, GREENLET_BODY_MOST_BYTES);
	objects->mem->read(objects->mem, &block, 1);
	return block.address;
}

raddr_t greenlet_of_block(const struct objects *objects, const struct pool_block *block)
{
	for (size_t i = 1; i < block->bytes / sizeof(raddr_t); i++)
		if (block->words[i] && body_of(objects, block->words[i]) == block->address &&
		    is_greenlet(objects, block->words[i]))
			return block->words[i];
	return 0;
}

bool greenlet_read_main(struct greenlet_layout *layout, const struct objects *objects,
			raddr_t object, struct main_greenlet *out)
{
	raddr_t words[BODY_WORDS];
	size_t end = 2;

	if (!is_greenlet(objects, object))
		return false;
	raddr_t body = read_body(objects, object, words);

	while (end < GREENLET_BODY_LEAST_BYTES / sizeof(raddr_t) && words[end] != ENDLESS_STACK)
		end++;
	if (words[end] != ENDLESS_STACK)
		return false;
	// Its last members are itself and its thread's record, which begins by pointing back.
	for (size_t i = end + 1; i + 1 < BODY_WORDS; i++) {
		if (words[i] != object)
			continue;
		if (remote_word(objects->mem, words[i + 1]) != object)
			return false;
		layout->stack = (uint32_t)((end - 1) * sizeof(raddr_t));
		*out = (struct main_greenlet){ object, body, body + (i + 1) * sizeof(raddr_t) };
		return true;
	}
	return false;
}

bool greenlet_learn(struct greenlet_layout *layout, const struct objects *objects, raddr_t object)
{
	raddr_t words[BODY_WORDS];
	struct main_greenlet main;
	size_t self = 1, at = 1;

	if (!is_greenlet(objects, object))
		return false;
	read_body(objects, object, words);
	while (self < BODY_WORDS && words[self] != object)
		self++;
	while (at < BODY_WORDS &&
	       (words[at] == object || !greenlet_read_main(layout, objects, words[at], &main)))
		at++;
	if (self == BODY_WORDS || at == BODY_WORDS)
		return false;
	// One that has not started has only a parent, which comes later and may be a main one too.
	raddr_t stack_end = words[layout->stack / sizeof(raddr_t) + 1];

	if (!stack_end || stack_end == ENDLESS_STACK)
		return false;
	layout->self = (uint32_t)(self * sizeof(raddr_t));
	layout->main = (uint32_t)(at * sizeof(raddr_t));
	return true;
}

raddr_t greenlet_top_frame(const struct greenlet_layout *layout, const struct objects *objects,
			   raddr_t object)
{
	return remote_word(objects->mem,
			   body_of(objects, object) + greenlet_top_frame_offset(layout));
}

static void reverse(struct chain_link *first, struct chain_link *end)
{
	for (; first + 1 < end; first++, end--) {
		struct chain_link link = *first;

		*first = end[-1];
		end[-1] = link;
	}
}

/*
 * A suspended greenlet's shims lay in its C stack, which has been moved away. greenlet links its
 * frames past them, and so a shim here means that it runs again.
 */
bool greenlet_read_frames(const struct objects *objects, raddr_t top_frame, chain_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t frame = top_frame;
	size_t first = out->len;

	if (layout_has_inline_frames(objects->python->layout)) {
		frame = remote_word(objects->mem, top_frame + at->frame_object_frame);
		if (remote_word(objects->mem, frame + at->frame_object) != top_frame)
			return false;
	}
	for (size_t depth = 0; frame && depth < WALK_MAX_DEPTH; depth++) {
		struct chain_link link = { .frame = coroutine_read_frame(objects, frame) };

		if (!link.frame.code || coroutine_frame_is_shim(objects, frame))
			break;
		// Of a very deep stack, the root and the frames nearest the leaf are kept.
		out->len = MIN(out->len, first + CAPTURE_LEAF_FRAMES - 1);
		vec_push(out, link);
		frame = remote_word(objects->mem, frame + at->frame_previous);
	}
	if (frame || out->len == first) {
		out->len = first;
		return false;
	}
	reverse(out->items + first, out->items + out->len);
	return true;
}

static bool drives_a_greenlet(struct greenlet_layout *layout, const struct objects *objects,
			      raddr_t code)
{
	const char *known = map_get(&layout->drivers, code);

	if (!known && code) {
		raddr_t name = remote_word(objects->mem, code + objects->python->offsets.code_name);

		known = object_is_string(objects, name, DRIVER_FUNCTION) ? &is_driver
									 : &is_no_driver;
		if (layout->drivers.len >= CODES_MAX)
			map_deinit(&layout->drivers);
		map_put(&layout->drivers, code, (void *)known);
	}
	return known == &is_driver;
}

/* The top frame of the greenlet that the link's coroutine drives, or 0. */
static raddr_t driven_by(struct greenlet_layout *layout, const struct objects *objects,
			 const struct chain_link *link)
{
	if (!drives_a_greenlet(layout, objects, link->frame.code))
		return 0;
	raddr_t object = variables_find(objects, &link->frame, DRIVER_VARIABLE);

	if (layout->stack ? !is_greenlet(objects, object)
			  : !greenlet_learn(layout, objects, object))
		return 0;
	return greenlet_top_frame(layout, objects, object);
}

void greenlet_splice(struct greenlet_layout *layout, const struct objects *objects,
		     chain_vec *chains, struct task *task)
{
	for (size_t after = chains->len;
	     task->state == COROUTINE_SUSPENDED && after > task->first_link; after--) {
		raddr_t top_frame = driven_by(layout, objects, &chains->items[after - 1]);
		size_t added = chains->len;

		if (!top_frame || !greenlet_read_frames(objects, top_frame, chains))
			continue;
		// The frames that were appended change places with those after the driver.
		reverse(chains->items + after, chains->items + added);
		reverse(chains->items + added, chains->items + chains->len);
		reverse(chains->items + after, chains->items + chains->len);
		task->link_count = chains->len - task->first_link;
		return;
	}
}

void greenlet_layout_deinit(struct greenlet_layout *layout)
{
	map_deinit(&layout->drivers);
}
