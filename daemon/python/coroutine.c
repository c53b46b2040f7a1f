#include "daemon/python/coroutine.h"

#include "common/base/text.h"

#define TYPES_MAX 4096
#define WRAPPERS_MAX 8
#define OLD_GENERATOR_MAX_BYTES 128
#define STACK_MAX_SLOTS (1 << 20)

enum shape {
	SHAPE_OTHER,
	SHAPE_FRAME,
	SHAPE_WRAPPER, /* its first member is what it drives */
};

static const struct awaitable {
	const char *type_name;
	enum shape shape;
} awaitables[] = {
	{ "coroutine", SHAPE_FRAME },
	{ "generator", SHAPE_FRAME },
	{ "async_generator", SHAPE_FRAME },
	{ "coroutine_wrapper", SHAPE_WRAPPER },
	{ "async_generator_asend", SHAPE_WRAPPER },
	{ "async_generator_athrow", SHAPE_WRAPPER },
	{ "anext_awaitable", SHAPE_WRAPPER },
}, no_awaitable = { .shape = SHAPE_OTHER };

/* PyFrameState, which was renumbered twice. What lies between these two is suspended. */
static const struct numbering {
	unsigned since_minor;
	int8_t created, running;
} numberings[] = { { 15, 0, 4 }, { 13, -3, 0 }, { 10, -2, 0 } };

/* Cython gives types of its own, which have no such frame, the same names. */
static bool has_generator_size(const struct objects *objects, raddr_t type)
{
	const struct python_offsets *at = &objects->python->offsets;

	if (layout_has_inline_frames(objects->python->layout))
		return remote_word(objects->mem, type + at->type_item_bytes) != 0;
	return remote_word(objects->mem, type + at->type_bytes) <= OLD_GENERATOR_MAX_BYTES;
}

static enum shape shape_of(const struct objects *objects, struct map *types, raddr_t object)
{
	raddr_t type = object_type(objects, object);
	const struct awaitable *found = map_get(types, type);
	char name[TYPE_NAME_MAX_BYTES];

	if (found || !type)
		return found ? found->shape : SHAPE_OTHER;
	type_read_name(objects, type, name);
	found = &no_awaitable;
	for (size_t i = 0; i < ARRAY_LEN(awaitables); i++)
		if (text_equal(name, awaitables[i].type_name))
			found = &awaitables[i];
	if (found->shape == SHAPE_FRAME && !has_generator_size(objects, type))
		found = &no_awaitable;
	if (types->len >= TYPES_MAX)
		map_deinit(types);
	map_put(types, type, (void *)found);
	return found->shape;
}

/* The object with a frame that an awaitable stands for, or 0. */
static raddr_t unwrap(const struct objects *objects, struct map *types, raddr_t object)
{
	for (size_t depth = 0; depth < WRAPPERS_MAX; depth++) {
		enum shape shape = shape_of(objects, types, object);

		if (shape != SHAPE_WRAPPER)
			return shape == SHAPE_FRAME ? object : 0;
		object = remote_word(objects->mem, object + object_header_bytes(objects));
	}
	return 0;
}

static enum coroutine_state state_of(const struct objects *objects, raddr_t coroutine,
				     const struct captured_frame *frame)
{
	const struct python_offsets *at = &objects->python->offsets;
	unsigned minor = objects->python->layout->minor;
	const struct numbering *numbering = numberings;
	int8_t state;

	if (minor < 10 && !remote_word(objects->mem, frame->address + at->frame_stack_top))
		return COROUTINE_RUNNING;
	if (minor < 10)
		return (int32_t)frame->position < 0 ? COROUTINE_CREATED : COROUTINE_SUSPENDED;
	while (numbering->since_minor > minor)
		numbering++;
	if (!remote_read(objects->mem,
			 minor == 10 ? frame->address + at->frame_state
				     : coroutine + at->generator_state,
			 &state, sizeof(state)) ||
	    state < numbering->created || state > numbering->running)
		return COROUTINE_FINISHED;
	if (state == numbering->running)
		return COROUTINE_RUNNING;
	return state == numbering->created ? COROUTINE_CREATED : COROUTINE_SUSPENDED;
}

static enum coroutine_state read_link(const struct objects *objects, raddr_t coroutine,
				      struct chain_link *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	bool is_inline = layout_has_inline_frames(objects->python->layout);
	raddr_t frame = coroutine + at->generator_frame;

	if (!is_inline && !(frame = remote_word(objects->mem, frame)))
		return COROUTINE_FINISHED;
	*out = (struct chain_link){
		coroutine,
		{ .address = frame,
		  .code = object_in_slot(objects,
					 remote_word(objects->mem, frame + at->frame_code)),
		  .position = remote_word(objects->mem, frame + at->frame_position),
		  .flags = FRAME_GENERATOR },
	};
	if (!is_inline)
		out->frame.extra = remote_word(objects->mem, frame + at->frame_globals);
	else if (at->frame_copy_index)
		out->frame.extra =
			(uint32_t)remote_word(objects->mem, frame + at->frame_copy_index);
	enum coroutine_state state = state_of(objects, coroutine, &out->frame);

	return object_kind(objects, out->frame.code) == OBJECT_CODE ? state : COROUTINE_FINISHED;
}

/* What a suspended frame awaits lies on its value stack. After a plain yield it may be anything. */
static raddr_t awaited_by(const struct objects *objects, raddr_t frame)
{
	const struct python_offsets *at = &objects->python->offsets;
	unsigned minor = objects->python->layout->minor;
	raddr_t bottom = minor <= 10 ? remote_word(objects->mem, frame + at->frame_stack)
				     : frame + at->frame_locals;
	uint64_t top = remote_word(objects->mem, frame + at->frame_stack_top);
	uint64_t depth =
		minor <= 9 || minor >= 14 ? (top - bottom) / sizeof(raddr_t) : (uint32_t)top;
	uint64_t down = minor >= 15 ? 2 : 1;

	if (depth < down || depth > STACK_MAX_SLOTS)
		return 0;
	return object_in_slot(objects,
			      remote_word(objects->mem, bottom + (depth - down) * sizeof(raddr_t)));
}

enum coroutine_state coroutine_read_chain(const struct objects *objects, struct map *types,
					  raddr_t coroutine, chain_vec *out)
{
	size_t first = out->len;
	struct chain_link link;

	if (!(coroutine = unwrap(objects, types, coroutine)))
		return COROUTINE_OPAQUE;
	enum coroutine_state state = read_link(objects, coroutine, &link);

	if (state == COROUTINE_FINISHED)
		return state;
	vec_push(out, link);
	while (state == COROUTINE_SUSPENDED && out->len - first < CHAIN_MAX_FRAMES &&
	       (coroutine = unwrap(objects, types, awaited_by(objects, link.frame.address)))) {
		enum coroutine_state inner = read_link(objects, coroutine, &link);

		if (inner == COROUTINE_RUNNING) {
			out->len = first + 1;
			return inner;
		}
		if (inner != COROUTINE_SUSPENDED)
			break;
		vec_push(out, link);
	}
	return state;
}
