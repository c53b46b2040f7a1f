#include "daemon/python/coroutine.h"

#include "common/base/text.h"
#include "daemon/python/states.h"

#define TYPES_MAX 4096
#define WRAPPERS_MAX 8
#define RUNNING_MAX_FRAMES 4096
/* Of a running thread, this many reads in a row must agree, out of at most that many. */
#define AGREEING_READS 3
#define MOST_READS 24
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

static const struct numbering *numbering_of(unsigned minor)
{
	const struct numbering *numbering = numberings;

	while (numbering->since_minor > MAX(minor, 10))
		numbering++;
	return numbering;
}

int coroutine_running_state(const struct python_layout *layout)
{
	return numbering_of(layout->minor)->running;
}

static enum coroutine_state state_of(const struct objects *objects, raddr_t coroutine,
				     const struct captured_frame *frame)
{
	const struct python_offsets *at = &objects->python->offsets;
	unsigned minor = objects->python->layout->minor;
	const struct numbering *numbering = numbering_of(minor);
	int8_t state;

	if (minor < 10 && !remote_word(objects->mem, frame->address + at->frame_stack_top))
		return COROUTINE_RUNNING;
	if (minor < 10)
		return (int32_t)frame->position < 0 ? COROUTINE_CREATED : COROUTINE_SUSPENDED;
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

struct captured_frame coroutine_read_frame(const struct objects *objects, raddr_t address)
{
	const struct python_offsets *at = &objects->python->offsets;
	struct captured_frame frame = {
		.address = address,
		.code = object_in_slot(objects,
				       remote_word(objects->mem, address + at->frame_code)),
		.position = remote_word(objects->mem, address + at->frame_position),
	};

	if (!layout_has_inline_frames(objects->python->layout))
		frame.position = (uint32_t)frame.position;
	if (at->frame_copy_index)
		frame.extra = (uint32_t)remote_word(objects->mem, address + at->frame_copy_index);
	else
		frame.extra = remote_word(objects->mem, address + at->frame_globals);
	return frame;
}

bool coroutine_frame_is_shim(const struct objects *objects, raddr_t address)
{
	uint32_t owner = objects->python->offsets.frame_owner;

	return owner && (uint8_t)remote_word(objects->mem, address + owner) >= OWNER_FIRST_SHIM;
}

enum coroutine_state coroutine_read_link(const struct objects *objects, raddr_t coroutine,
					 struct chain_link *out)
{
	raddr_t frame = coroutine + objects->python->offsets.generator_frame;

	if (!layout_has_inline_frames(objects->python->layout) &&
	    !(frame = remote_word(objects->mem, frame)))
		return COROUTINE_FINISHED;
	*out = (struct chain_link){ coroutine, coroutine_read_frame(objects, frame) };
	out->frame.flags = FRAME_GENERATOR;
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
	enum coroutine_state state = coroutine_read_link(objects, coroutine, &link);

	if (state == COROUTINE_FINISHED)
		return state;
	vec_push(out, link);
	while (state == COROUTINE_SUSPENDED && out->len - first < CHAIN_MAX_FRAMES &&
	       (coroutine = unwrap(objects, types, awaited_by(objects, link.frame.address)))) {
		enum coroutine_state inner = coroutine_read_link(objects, coroutine, &link);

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

/* Leaf first, without `root`. */
static bool frames_above(const struct objects *objects, raddr_t state, raddr_t root, chain_vec *out)
{
	const struct python_offsets *at = &objects->python->offsets;
	raddr_t frame = states_top_frame(objects, state);

	out->len = 0;
	for (size_t steps = 0; frame && frame != root && steps < RUNNING_MAX_FRAMES; steps++) {
		if (!coroutine_frame_is_shim(objects, frame))
			vec_push(out, (struct chain_link){
					      .frame = coroutine_read_frame(objects, frame) });
		frame = remote_word(objects->mem, frame + at->frame_previous);
	}
	return frame == root;
}

/* The leaf may have moved on within its function. */
static bool same_calls(const chain_vec *a, const chain_vec *b)
{
	return a->len == b->len &&
	       (!a->len || (a->items[0].frame.code == b->items[0].frame.code &&
			    !memcmp(a->items + 1, b->items + 1, (a->len - 1) * sizeof(*a->items))));
}

bool coroutine_add_running(const struct objects *objects, raddr_t state, raddr_t root,
			   chain_vec *chain)
{
	chain_vec reads[2] = { 0 };
	size_t agreeing = 0, read = 0;

	for (; read < MOST_READS && agreeing < AGREEING_READS; read++) {
		if (!frames_above(objects, state, root, &reads[read % 2]))
			break;
		agreeing = same_calls(&reads[0], &reads[1]) ? agreeing + 1 : 1;
	}
	if (agreeing == AGREEING_READS)
		for (size_t i = reads[0].len; i-- > 0;)
			vec_push(chain, reads[0].items[i]);
	vec_deinit(&reads[0]);
	vec_deinit(&reads[1]);
	return agreeing == AGREEING_READS;
}
