#include "daemon/capture/walk.h"

#include <string.h>

#define ROOT_FRAMES (CAPTURE_MAX_FRAMES - CAPTURE_LEAF_FRAMES)

struct walker {
	struct walk *walk;
	struct pages *pages;
	const struct capture_plan *plan;
	struct identity *who;
	const struct identities *others;
	uint32_t steps; /* frames and shims, over all of the thread's states */
	bool torn;
};

static inline uint64_t number_at(struct walker *w, raddr_t base, uint32_t offset, size_t bytes)
{
	uint64_t value = 0;

	if (!w->torn && !pages_read(w->pages, base + offset, bytes, &value))
		w->torn = true;
	return value;
}

static inline raddr_t pointer_at(struct walker *w, raddr_t base, uint32_t offset)
{
	return number_at(w, base, offset, sizeof(raddr_t));
}

/* Past the leaf part, the slots go round, so that the frames nearest the root remain. */
static struct captured_frame *slot_at_depth(struct walk *walk, uint32_t depth)
{
	if (depth >= CAPTURE_LEAF_FRAMES)
		depth = CAPTURE_LEAF_FRAMES + (depth - CAPTURE_LEAF_FRAMES) % ROOT_FRAMES;
	return &walk->frames[depth];
}

struct captured_frame *walk_add(struct walk *walk, const struct capture_plan *plan,
				struct walk_frame frame)
{
	// A shim stands in the C frame of the evaluation loop that runs the frames above it.
	if (frame.owner >= OWNER_FIRST_SHIM) {
		if (walk->depth) {
			slot_at_depth(walk, walk->depth - 1)->flags |= FRAME_ENTRY;
			walk->anchor = walk->anchor ? walk->anchor : frame.address;
		}
		return NULL;
	}
	struct captured_frame *out = slot_at_depth(walk, walk->depth++);

	*out = (struct captured_frame){
		.address = frame.address,
		.code = frame.code & ~REFERENCE_TAGS,
		.position = frame.position,
		.extra = frame.extra,
		.flags = (frame.owner == OWNER_GENERATOR ? FRAME_GENERATOR : 0U) |
			 (!plan->frame_owner || frame.is_entry ? FRAME_ENTRY : 0U) |
			 // A suspended greenlet has no shims to tell which calls went through C.
			 (frame.is_joined ? FRAME_JOINED | FRAME_ENTRY : 0U),
	};
	return out;
}

/* The value of a field that only some interpreters have, or 0. */
static inline uint64_t optional_at(struct walker *w, raddr_t base, uint32_t offset, size_t bytes)
{
	return offset ? number_at(w, base, offset, bytes) : 0;
}

static void take_frame(struct walker *w, raddr_t address, bool is_joined)
{
	const struct capture_plan *plan = w->plan;
	struct walk_frame frame = { address,
				    .owner = (uint8_t)optional_at(w, address, plan->frame_owner, 1),
				    .is_joined = is_joined };

	if (frame.owner < OWNER_FIRST_SHIM) {
		frame.code = pointer_at(w, address, plan->frame_code);
		frame.position =
			number_at(w, address, plan->frame_position, plan->frame_position_bytes);
		frame.extra = optional_at(w, address, plan->frame_extra, plan->frame_extra_bytes);
		frame.is_entry = (uint8_t)optional_at(w, address, plan->frame_is_entry, 1);
		w->torn |= frame.code <= REFERENCE_TAGS;
	}
	walk_add(w->walk, plan, frame);
}

static raddr_t top_frame(struct walker *w, raddr_t state)
{
	if (w->plan->state_frame)
		return pointer_at(w, state, w->plan->state_frame);
	raddr_t cframe = pointer_at(w, state, w->plan->state_cframe);

	return cframe ? pointer_at(w, cframe, w->plan->cframe_frame) : 0;
}

/* For what the frames can do without: 0 if it cannot be read. */
static uint64_t peek(struct walker *w, raddr_t address, size_t bytes)
{
	uint64_t value;

	return pages_read(w->pages, address, bytes, &value) ? value : 0;
}

static bool is_attached(struct walker *w, raddr_t state, raddr_t interp)
{
	const struct capture_plan *plan = w->plan;

	if (plan->state_attached)
		return peek(w, state + plan->state_attached, sizeof(int)) == 1;
	if (plan->current_state)
		return peek(w, plan->current_state, sizeof(raddr_t)) == state;
	raddr_t gil = peek(w, interp + plan->interp_gil, sizeof(raddr_t));

	return gil && peek(w, gil + plan->gil_locked, sizeof(int)) == 1 &&
	       peek(w, gil + plan->gil_holder, sizeof(raddr_t)) == state;
}

/*
 * The collector's flag names no thread, so the one with the GIL is taken for it. Without a GIL it
 * is the one that stopped the others, which run again while it frees the garbage.
 */
static bool is_collecting(struct walker *w, raddr_t state, raddr_t interp)
{
	const struct capture_plan *plan = w->plan;
	bool under_way =
		peek(w, plan->collecting ? plan->collecting : interp + plan->interp_collecting,
		     sizeof(int));

	if (!plan->interp_stopper)
		return under_way;
	raddr_t stopper = under_way ? peek(w, interp + plan->interp_stopper, sizeof(raddr_t)) : 0;

	w->who->began_collection =
		stopper ? stopper == state : under_way && w->who->began_collection;
	return w->who->began_collection;
}

static void take_activity(struct walker *w, raddr_t state)
{
	raddr_t interp = peek(w, state + w->plan->state_interp, sizeof(raddr_t));

	if (!is_attached(w, state, interp))
		return;
	w->walk->attached = true;
	w->walk->collecting = is_collecting(w, state, interp);
}

/* Gives the last frame, or 0 if there is none or the depth ran out. */
static raddr_t take_frames(struct walker *w, raddr_t frame, bool are_joined)
{
	raddr_t last = 0, milestone = 0;

	for (uint32_t step = 1; frame && !w->torn; step++) {
		if (w->walk->depth >= WALK_MAX_DEPTH)
			return 0;
		// Brent's method: a loop leads back to the frame noted at the last power of two.
		w->torn = frame == milestone || ++w->steps > WALK_MAX_STEPS;
		if ((step & (step - 1)) == 0)
			milestone = frame;
		take_frame(w, frame, are_joined);
		last = frame;
		frame = pointer_at(w, frame, w->plan->frame_previous);
	}
	return last;
}

/* See struct plan_greenlet. In the middle of a switch, the main greenlet's frames are `top` too. */
static raddr_t find_driver(struct walker *w, raddr_t top)
{
	const struct capture_plan *plan = w->plan;
	raddr_t pointer = 0;

	for (size_t i = PLAN_GREENLET_THREADS; i-- > 0;)
		if (plan->greenlets[i].inner_tid == w->who->inner_tid)
			pointer = plan->greenlets[i].top_frame;
	raddr_t frame = pointer ? peek(w, pointer, sizeof(raddr_t)) : 0;

	if (frame && plan->object_frame)
		frame = peek(w, frame + plan->object_frame, sizeof(raddr_t));
	if (!frame || frame == top)
		return 0;
	raddr_t code = peek(w, frame + plan->frame_code, sizeof(raddr_t)) & ~REFERENCE_TAGS;

	return peek(w, code + plan->code_flags, sizeof(int)) & CO_COROUTINE ? frame : 0;
}

/* Appends a state's frames to the walk, and says whether it had any. */
static bool take_chain(struct walker *w, raddr_t state)
{
	const struct capture_plan *plan = w->plan;
	raddr_t frame = top_frame(w, state);
	uint32_t before = w->walk->depth;

	take_activity(w, state);
	if (frame && !before) {
		w->walk->anchor = plan->state_cframe ? pointer_at(w, state, plan->state_cframe) : 0;
		w->walk->turn = number_at(w, state, plan->state_turn, sizeof(uint64_t));
		w->walk->context = pointer_at(w, state, plan->state_context);
	}
	raddr_t last = take_frames(w, frame, false);

	if (last && plan->state_base_frame && last != pointer_at(w, state, plan->state_base_frame))
		w->torn = true;
	// Where there are shims, a generator has a caller, but for the instant in which it yields.
	if (last && plan->frame_owner && !plan->frame_is_entry &&
	    number_at(w, last, plan->frame_owner, 1) == OWNER_GENERATOR)
		w->torn = true;
	if (last)
		take_frames(w, find_driver(w, frame), true);
	return w->walk->depth > before;
}

static pid_t tid_of(struct walker *w, raddr_t state, raddr_t pthread)
{
	uint64_t tid = 0;

	if (w->plan->state_tid)
		return (pid_t)number_at(w, state, w->plan->state_tid, sizeof(pid_t));
	// The descriptor of a thread that has gone may be unmapped, which spoils nothing.
	return pages_read(w->pages, pthread + w->plan->pthread_tid, sizeof(pid_t), &tid)
		       ? (pid_t)tid
		       : 0;
}

/* Tells the thread that owns a state where it is. False if it knew its own pthread already. */
static bool introduce(struct walker *w, raddr_t state, raddr_t pthread)
{
	pid_t tid = tid_of(w, state, pthread);
	struct identity *owner = tid == w->who->inner_tid ? w->who : NULL;

	if (!owner && tid && w->others)
		owner = w->others->find(w->others->context, tid);
	if (!owner || owner->pthread)
		return !owner;
	owner->pthread = pthread;
	owner->state = state;
	return true;
}

/* Takes the frames of the thread's state in this interpreter, if it has one. */
static void search(struct walker *w, raddr_t interp, uint32_t *budget)
{
	raddr_t state = pointer_at(w, interp, w->plan->interp_threads);
	// Going on while the threads are strangers too saves each of them a search of its own.
	bool introduces = !w->who->pthread, found = false;

	for (; state && !w->torn; state = pointer_at(w, state, w->plan->state_next)) {
		raddr_t pthread = pointer_at(w, state, w->plan->state_pthread);

		w->torn |= !*budget || pointer_at(w, state, w->plan->state_interp) != interp;
		--*budget;
		if (w->torn || !pthread)
			continue;
		bool stranger = introduces && introduce(w, state, pthread);

		// A thread that has not started yet shows its creator's ids, and has no frames.
		if (!found && pthread == w->who->pthread) {
			w->who->state = state;
			found = take_chain(w, state);
		}
		if (found && !stranger)
			return;
	}
}

static bool cached_state_holds(struct walker *w, raddr_t interp)
{
	struct identity *who = w->who;
	uint64_t pthread, owner;

	if (!who->state)
		return false;
	if (pages_read(w->pages, who->state + w->plan->state_pthread, sizeof(pthread), &pthread) &&
	    pages_read(w->pages, who->state + w->plan->state_interp, sizeof(owner), &owner) &&
	    pthread == who->pthread && owner == interp)
		return true;
	who->state = 0;
	who->failed_searches = 0;
	return false;
}

static bool worth_searching(struct walker *w, raddr_t interp)
{
	struct identity *who = w->who;
	raddr_t newest = pointer_at(w, interp, w->plan->interp_threads);
	uint64_t list = newest ? newest ^ pointer_at(w, newest, w->plan->state_id) << 47 : 0;

	if (list != who->searched_list)
		who->failed_searches = 0;
	who->searched_list = list;
	who->failed_searches++;
	return who->failed_searches <= WALK_EAGER_SEARCHES ||
	       who->failed_searches % WALK_RARE_SEARCH_EVERY == 0;
}

static void take_thread(struct walker *w)
{
	raddr_t interp = pointer_at(w, w->plan->interpreters, 0);
	uint32_t budget = WALK_MAX_STATES;

	if (interp && !pointer_at(w, interp, w->plan->interp_next)) {
		if (cached_state_holds(w, interp) && take_chain(w, w->who->state))
			return;
		if (worth_searching(w, interp))
			search(w, interp, &budget);
		if (w->walk->depth)
			w->who->failed_searches = 0;
		return;
	}

	// A thread may run in a subinterpreter on top of its frames in an older one.
	for (uint32_t count = 0; interp && !w->torn; count++) {
		w->torn = count == WALK_MAX_INTERPRETERS;
		search(w, interp, &budget);
		interp = pointer_at(w, interp, w->plan->interp_next);
	}
}

/* Puts the root part, which went round its slots, back in order. */
static void straighten(struct walk *walk, uint32_t depth)
{
	struct captured_frame root[ROOT_FRAMES];

	for (uint32_t i = 0; i < ROOT_FRAMES; i++)
		root[i] = *slot_at_depth(walk, depth - ROOT_FRAMES + i);
	memcpy(&walk->frames[CAPTURE_LEAF_FRAMES], root, sizeof(root));
}

void walk_begin(struct walk *walk)
{
	walk->depth = 0;
	walk->anchor = walk->turn = walk->context = 0;
	walk->attached = walk->collecting = false;
}

void walk_end(struct walk *walk)
{
	walk->cut = walk->depth > CAPTURE_MAX_FRAMES;
	walk->count = MIN(walk->depth, CAPTURE_MAX_FRAMES);
	if (walk->depth >= WALK_MAX_DEPTH)
		walk->count = CAPTURE_LEAF_FRAMES;
	else if (walk->cut)
		straighten(walk, walk->depth);
}

bool walk_thread(struct walk *walk, struct pages *pages, const struct capture_plan *plan,
		 struct identity *who, const struct identities *others)
{
	struct walker w = {
		.walk = walk, .pages = pages, .plan = plan, .who = who, .others = others
	};

	walk_begin(walk);
	take_thread(&w);
	walk_end(walk);
	if (w.torn) {
		walk->count = 0;
		who->state = 0;
		who->failed_searches = 0;
	}
	return !w.torn;
}

bool walk_same_calls(const struct walk *a, const struct walk *b)
{
	if (a->count != b->count)
		return false;
	return !a->count ||
	       (a->frames[0].code == b->frames[0].code &&
		memcmp(a->frames + 1, b->frames + 1, (a->count - 1) * sizeof(a->frames[0])) == 0);
}
