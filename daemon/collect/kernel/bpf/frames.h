/* The chase along one state's frames. It follows the rules of daemon/capture/walk.c and codes.c. */
#pragma once

#include "daemon/collect/kernel/bpf/clues.h"

/* The scout leaves between one and two times this many frames and shims at a deep stack's root. */
#define SCOUT_STRIDE (3 * (CAPTURE_MAX_FRAMES - CAPTURE_LEAF_FRAMES))

#define PACKED_FRAME_BYTES 512
#define SMALLEST_PAGE_BYTES UINT64_C(4096)

int copy_code(uint64_t code);
int find_driver(void);
int take_chain(uint64_t state);

static __always_inline uint64_t code_word(const struct scratch *s, uint32_t offset)
{
	return offset ? *(const uint64_t *)(s->code_bytes +
					    (OPAQUE(offset) & (COPY_CODE_MAX_BYTES - 8)))
		      : 0;
}

static __always_inline bool copy_within_limits(struct scratch *s, uint64_t address, uint64_t bytes)
{
	if (bytes > COPY_PART_MAX_BYTES || s->copied_bytes + bytes > CAPTURE_COPIED_BYTES)
		return false;
	s->copied_bytes += (uint32_t)bytes;
	return copy_block(address, bytes, ITEM_COPY);
}

static __always_inline bool is_settled(const struct scratch *s, uint64_t code)
{
	const struct kernel_board *shared = only_value(&board);
	uint64_t key = code ^ s->image.settled_salt;

	if (!shared)
		return false;
	const uint64_t *ways = shared->settled[settled_bucket(key)];

	return ways[0] == key || ways[1] == key || ways[2] == key || ways[3] == key;
}

static __always_inline void copy_part(struct scratch *s, const struct plan_part *shape)
{
	uint64_t part = code_word(s, shape->pointer);
	uint64_t length = part ? peek(part + shape->length, sizeof(length)) : UINT64_MAX;

	if (length <= COPY_PART_MAX_BYTES)
		copy_within_limits(s, part, shape->header_bytes + length * shape->item_bytes);
}

/* Returns whether the sample holds a copy of the code object now. */
__noinline int copy_code(uint64_t code)
{
	struct scratch *s = only_value(&scratch);

	if (!s)
		return false;
	uint64_t *slot = &s->copied_codes[OPAQUE(settled_bucket(code)) % COPIED_CODE_SLOTS];
	uint64_t stamp = code ^ s->serial << 48;
	uint64_t bytes = OPAQUE(MIN(s->image.plan.code_bytes, COPY_CODE_MAX_BYTES));

	if (*slot == stamp)
		return true;
	if (bytes > COPY_CODE_MAX_BYTES ||
	    bpf_probe_read_user(s->code_bytes, (uint32_t)bytes, (void *)code) ||
	    !copy_within_limits(s, code, bytes))
		return false;
	*slot = stamp;
	copy_within_limits(s, code + s->image.plan.code_bytes,
			   2 * code_word(s, s->image.plan.code_length));
	for (uint32_t i = 0; i < PLAN_CODE_PARTS; i++)
		copy_part(s, &s->image.plan.code_parts[i]);
	return true;
}

/*
 * From 3.11 a caller's frame mostly lies just below its callee's. Once two do, one read fetches
 * many. It stays within the page, which is known to be there.
 */
static __always_inline const uint8_t *fetch_frame(struct scratch *s, uint64_t address)
{
	uint64_t end = address + s->image.frame_bytes;

	if (address < s->window_start || end > s->window_end) {
		bool are_packed = s->last_frame - address <= PACKED_FRAME_BYTES;
		uint64_t start =
			are_packed ? MAX(address & ~(SMALLEST_PAGE_BYTES - 1), end - WINDOW_BYTES)
				   : address;
		uint64_t bytes = OPAQUE(end - start);

		if (bytes > WINDOW_BYTES ||
		    bpf_probe_read_user(s->window, (uint32_t)bytes, (void *)start))
			return 0;
		s->window_start = start;
		s->window_end = end;
	}
	return s->window + (OPAQUE(address - s->window_start) & (WINDOW_BYTES - 8));
}

static __always_inline uint64_t frame_field(const uint8_t *frame, uint32_t offset, uint32_t bytes)
{
	uint64_t word = *(const uint64_t *)(frame + (OPAQUE(offset) & 0xf8));

	return word >> offset % 8 * 8 & UINT64_MAX >> (64 - 8 * bytes) % 64;
}

static __always_inline uint64_t optional_field(const uint8_t *frame, uint32_t offset,
					       uint32_t bytes)
{
	return frame_field(frame, offset, bytes) & -(uint64_t)(offset != 0);
}

static long scout_frame(uint32_t index, struct loop *loop)
{
	struct scratch *s = loop->s;

	(void)index;
	if (s->scouted % SCOUT_STRIDE == 0) {
		s->skipped = s->scouted ? s->scouted - SCOUT_STRIDE : 0;
		s->resume_frame = s->scouted ? s->checkpoint : s->ahead;
		s->checkpoint = s->ahead;
	}
	s->scouted++;
	s->ahead = pointer_at(s, s->ahead, s->image.plan.frame_previous);
	return ends_loop_if(!s->ahead);
}

/* Goes on from the leaf part of a deep stack to its last frames, without sending those between. */
static __always_inline void skip_to_root(struct loop *loop)
{
	struct scratch *s = loop->s;

	s->has_scouted = true;
	s->ahead = s->frame;
	s->scouted = 0;
	bpf_loop(WALK_MAX_DEPTH, scout_frame, loop, 0);

	uint64_t skipped = s->ahead ? WALK_MAX_DEPTH : s->skipped;

	item_add(s, item_room(s), (struct kernel_item){ ITEM_CUT, .address = skipped });
	s->frame = s->ahead ? 0 : s->resume_frame;
	s->last_frame = 0;
}

static long take_frame(uint32_t index, struct loop *loop)
{
	struct scratch *s = loop->s;
	const struct capture_plan *plan = &s->image.plan;
	uint64_t address = s->frame;
	const uint8_t *frame = fetch_frame(s, address);

	// Brent's method: a loop leads back to the frame noted at the last power of two.
	if (address == s->milestone || address % 8 || !frame) {
		s->tick.is_torn = true;
		return true;
	}
	(void)index;
	s->steps++;
	if (!(s->steps & (s->steps - 1)))
		s->milestone = address;
	uint8_t owner = (uint8_t)optional_field(frame, plan->frame_owner, 1);
	uint64_t code = frame_field(frame, plan->frame_code, 8) & ~REFERENCE_TAGS;

	if (owner < OWNER_FIRST_SHIM) {
		s->depth++;
		s->tick.is_torn |= !code;
		if (code != s->last_code)
			s->last_was_copied = !is_settled(s, code) && copy_code(code);
		s->last_code = code;
		if (s->anchor_filter & chase_filter_bit(code))
			note_anchor(address, code);
	}
	struct kernel_item *room = item_room(s);

	*(struct kernel_frame *)(room + 1) = (struct kernel_frame){
		code,
		frame_field(frame, plan->frame_position, plan->frame_position_bytes),
		optional_field(frame, plan->frame_extra, plan->frame_extra_bytes),
	};
	item_add(s, room,
		 (struct kernel_item){ ITEM_FRAME, sizeof(struct kernel_frame), owner,
				       (uint8_t)optional_field(frame, plan->frame_is_entry, 1),
				       s->last_was_copied, s->is_joined, .address = address });
	s->last_frame = address;
	s->last_was_generator = owner == OWNER_GENERATOR;
	s->frame = frame_field(frame, plan->frame_previous, 8);
	if (!s->frame && s->driver) {
		s->frame = s->driver;
		s->driver = 0;
		s->is_joined = true;
	}
	return ends_loop_if(!s->frame || s->tick.is_torn ||
			    (s->depth >= CAPTURE_LEAF_FRAMES && !s->has_scouted));
}

static __always_inline bool is_attached(const struct capture_plan *plan, uint64_t state,
					uint64_t interp)
{
	if (plan->state_attached)
		return peek(state + plan->state_attached, sizeof(int)) == 1;
	if (plan->current_state)
		return peek(plan->current_state, sizeof(state)) == state;
	uint64_t gil = peek(interp + plan->interp_gil, sizeof(gil));

	return gil && peek(gil + plan->gil_locked, sizeof(int)) == 1 &&
	       peek(gil + plan->gil_holder, sizeof(state)) == state;
}

static __always_inline void take_activity(struct scratch *s, uint64_t state)
{
	const struct capture_plan *plan = &s->image.plan;

	if (!is_attached(plan, state, s->interp))
		return;
	bool is_under_way =
		peek(plan->collecting ?: s->interp + plan->interp_collecting, sizeof(int));

	s->tick.is_attached = true;
	s->tick.is_collecting = is_under_way;
	if (!plan->interp_stopper)
		return;
	uint64_t stopper =
		is_under_way ? peek(s->interp + plan->interp_stopper, sizeof(stopper)) : 0;

	s->thread.began_collection =
		stopper ? stopper == state : is_under_way && s->thread.began_collection;
	s->tick.is_collecting = s->thread.began_collection;
}

static __always_inline void find_top_frame(struct scratch *s, uint64_t state)
{
	const struct capture_plan *plan = &s->image.plan;
	uint64_t cframe = plan->state_cframe ? pointer_at(s, state, plan->state_cframe) : 0;

	if (plan->state_frame)
		s->frame = pointer_at(s, state, plan->state_frame);
	else
		s->frame = cframe ? pointer_at(s, cframe, plan->cframe_frame) : 0;
	if (!s->frame || s->depth)
		return;
	s->tick.anchor = cframe;
	s->tick.turn = pointer_at(s, state, plan->state_turn);
	s->context = pointer_at(s, state, plan->state_context);
}

/* See struct plan_greenlet. */
__noinline int find_driver(void)
{
	struct scratch *s = only_value(&scratch);
	uint64_t pointer = 0;

	if (!s)
		return 0;
	const struct capture_plan *plan = &s->image.plan;

	for (uint32_t i = PLAN_GREENLET_THREADS; i-- > 0;)
		if (plan->greenlets[i].inner_tid == s->thread.inner_tid)
			pointer = plan->greenlets[i].top_frame;
	uint64_t frame = pointer ? peek(pointer, 8) : 0;

	if (frame && plan->object_frame)
		frame = peek(frame + plan->object_frame, 8);
	if (frame && frame != s->frame &&
	    peek((peek(frame + plan->frame_code, 8) & ~REFERENCE_TAGS) + plan->code_flags, 4) &
		    CO_COROUTINE)
		s->driver = frame;
	return 0;
}

/* Appends the frames of a state in `interp` to the sample, and says whether it had any. */
__noinline int take_chain(uint64_t state)
{
	struct loop loop = { only_value(&scratch) };
	struct scratch *s = loop.s;

	if (!s)
		return false;
	const struct capture_plan *plan = &s->image.plan;
	uint32_t depth_before = s->depth;

	take_activity(s, state);
	find_top_frame(s, state);
	s->last_frame = s->milestone = 0;
	s->has_scouted = s->is_joined = false;
	s->driver = 0;
	find_driver();
	if (s->frame)
		bpf_loop(WALK_MAX_STEPS, take_frame, &loop, 0);
	if (s->frame && !s->tick.is_torn)
		skip_to_root(&loop);
	if (s->frame && !s->tick.is_torn)
		bpf_loop(2 * SCOUT_STRIDE, take_frame, &loop, 0);
	s->tick.is_torn |= s->frame != 0;
	if (s->last_frame && !s->is_joined && plan->state_base_frame &&
	    s->last_frame != pointer_at(s, state, plan->state_base_frame))
		s->tick.is_torn = true;
	// Where there are shims, a generator has a caller, but for the instant in which it yields.
	if (s->last_frame && !s->is_joined && s->last_was_generator && !plan->frame_is_entry)
		s->tick.is_torn = true;
	return s->depth > depth_before;
}
