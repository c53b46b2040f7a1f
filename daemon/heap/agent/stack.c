#include "daemon/heap/agent/stack.h"

#include "daemon/heap/agent/clues.h"
#include "daemon/heap/agent/code.h"
#include "daemon/heap/agent/log.h"
#include "daemon/heap/agent/meter.h"

#define PLAN LASTING.setup.plan
#define ROOT_FRAMES (CAPTURE_MAX_FRAMES - CAPTURE_LEAF_FRAMES)

typedef uint64_t (*pointer_function)(void);
typedef int (*flag_function)(void);

/* A pass over the frames, from the leaf. It keeps none: the thread may have little stack left. */
struct walk {
	uint64_t next, salt;
	uint64_t driver; /* the frame with which it goes on after the root, or 0 */
	uint32_t depth, steps;
	bool is_damaged;
	uint64_t code; /* the address; `frame` has the fingerprint */
	struct captured_frame frame;
};

struct heap_thread stack_thread(void)
{
	uint64_t pthread = REAL(pointer_function, FUNCTION_PTHREAD_SELF)();
	uint32_t offset = LASTING.tid_offset;

	return (struct heap_thread){ pthread,
				     offset ? (int32_t)number_at(pthread + offset, 4) : 0 };
}

static bool take_frame(struct walk *walk, uint64_t frame, uint64_t owner)
{
	uint64_t code = word_at(frame + PLAN.frame_code) & ~REFERENCE_TAGS;

	if (code != walk->code)
		walk->frame.code = code_fingerprint(code, walk->salt);
	walk->code = code;
	walk->frame.address = frame;
	walk->frame.position = number_at(frame + PLAN.frame_position, PLAN.frame_position_bytes);
	walk->frame.extra =
		PLAN.frame_extra ? number_at(frame + PLAN.frame_extra, PLAN.frame_extra_bytes) : 0;
	walk->frame.flags = owner == OWNER_GENERATOR ? FRAME_GENERATOR : 0;
	walk->depth++;
	walk->is_damaged = !walk->frame.code;
	return !walk->is_damaged;
}

/* Moves on to the next frame that runs code. Returns false if there is none. */
static bool walk_on(struct walk *walk)
{
	while (walk->next && walk->depth < WALK_MAX_DEPTH) {
		uint64_t frame = walk->next;

		walk->is_damaged = !is_plausible(frame) || ++walk->steps > WALK_MAX_STEPS;
		if (walk->is_damaged)
			return false;
		uint64_t owner = PLAN.frame_owner ? number_at(frame + PLAN.frame_owner, 1) : 0;

		walk->next = word_at(frame + PLAN.frame_previous);
		if (!walk->next) {
			walk->next = walk->driver;
			walk->driver = 0;
		}
		if (owner < OWNER_FIRST_SHIM)
			return take_frame(walk, frame, owner);
	}
	return false;
}

/* The same, over the frames that are kept of a stack whose last `root_frames` end at `depth`. */
static bool walk_on_kept(struct walk *walk, uint32_t depth, uint32_t root_frames)
{
	while (walk->depth < depth && walk_on(walk))
		if (walk->depth <= CAPTURE_LEAF_FRAMES || walk->depth + root_frames > depth)
			return true;
	return false;
}

static uint64_t *described_slot(uint64_t fingerprint)
{
	return &agent.count.described[fingerprint / 2 % AGENT_DESCRIBED_SLOTS];
}

static bool is_described(uint64_t fingerprint)
{
	return __atomic_load_n(described_slot(fingerprint), __ATOMIC_ACQUIRE) == fingerprint;
}

static void mark_described(uint64_t fingerprint)
{
	__atomic_store_n(described_slot(fingerprint), fingerprint, __ATOMIC_RELEASE);
}

static bool describe(const struct walk *start, uint32_t depth, struct heap_stack *head)
{
	uint32_t root_frames = depth < WALK_MAX_DEPTH ? ROOT_FRAMES : 0;
	uint32_t count = MIN(depth, CAPTURE_LEAF_FRAMES + root_frames);
	struct log_writer writer;
	struct walk walk = *start;

	while (walk_on_kept(&walk, depth, root_frames)) {
		if (is_described(walk.frame.code))
			continue;
		if (!code_describe(walk.code, walk.frame.code, walk.frame.extra))
			return false;
		mark_described(walk.frame.code);
	}
	head->is_cut = count < depth;
	if (!log_begin(&writer, &head->entry, sizeof(*head), count * words_for(sizeof(walk.frame))))
		return false;
	for (walk = *start; count; count--) {
		if (!walk_on_kept(&walk, depth, root_frames))
			walk.frame.code = 0;
		log_append(&writer, &walk.frame, sizeof(walk.frame));
	}
	log_commit(&writer);
	mark_described(head->fingerprint);
	return true;
}

/* The interpreter's state for this thread, or 0. Returns false if it must not be read now. */
static bool find_state(enum moment moment, uint64_t *out_state)
{
	pointer_function running = REAL(pointer_function, FUNCTION_RUNNING_STATE);

	*out_state = moment == MOMENT_OBJECT ? running() : 0;
	if (!*out_state)
		*out_state = REAL(pointer_function, FUNCTION_OWN_STATE)();
	// From 3.11 the chain of frames leads through the C stack. It holds still without the GIL.
	return !*out_state || moment != MOMENT_STACK_COPY || !PLAN.frame_owner ||
	       running() != *out_state;
}

/* See struct plan_greenlet. Only the calling thread can resume these frames, or free them. */
static uint64_t find_driver(struct heap_thread thread, uint64_t top)
{
	if (!__atomic_load_n(&CONTROL.has_greenlet, __ATOMIC_ACQUIRE) ||
	    CONTROL.greenlet.inner_tid != thread.tid)
		return 0;
	uint64_t frame = word_at(CONTROL.greenlet.top_frame);

	if (PLAN.object_frame && is_plausible(frame))
		frame = word_at(frame + PLAN.object_frame);
	if (frame == top || !is_plausible(frame))
		return 0;
	uint64_t code = word_at(frame + PLAN.frame_code) & ~REFERENCE_TAGS;

	return is_plausible(code) && number_at(code + PLAN.code_flags, 4) & CO_COROUTINE ? frame
											 : 0;
}

static bool read_state(uint64_t state, struct heap_stack *head, struct walk *out)
{
	uint64_t top = word_at(state + (PLAN.state_frame ?: PLAN.state_cframe));
	uint64_t context = word_at(state + PLAN.state_context);

	// An interpreter that shuts down frees the states of other threads, so this check comes
	// last.
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (word_at(state + PLAN.state_pthread) != head->thread.pthread ||
	    REAL(flag_function, FUNCTION_IS_FINALIZING)())
		return false;
	if (head->is_for_task && is_plausible(context))
		head->context_variables = word_at(context + PLAN.context_variables);
	out->next = !PLAN.state_frame && is_plausible(top) ? word_at(top + PLAN.cframe_frame) : top;
	out->driver = find_driver(head->thread, out->next);
	return true;
}

uint64_t stack_record(enum moment moment, struct heap_thread thread, int64_t now_ns,
		      int64_t wall_ns)
{
	uint64_t period = (uint64_t)(now_ns / MILLISECONDS(HEAP_DESCRIPTIONS_LAST_S * 1000));
	struct walk start = { .salt = agent_mix(LASTING.setup.seed, period) };
	struct heap_stack head = { { .kind = HEAP_STACK },
				   .thread = thread,
				   .is_for_task = LOAD(CONTROL.follows_tasks) };
	uint64_t state, sum = start.salt;

	if (!find_state(moment, &state) || (state && !read_state(state, &head, &start)))
		return 0;
	struct walk walk = start;
	bool chases = state && moment != MOMENT_STACK_COPY &&
		      REAL(pointer_function, FUNCTION_RUNNING_STATE)() == state && clues_begin();

	while (walk_on(&walk)) {
		sum = agent_mix(sum, walk.frame.code ^ walk.frame.position << 1);
		if (chases)
			clues_note_frame(walk.frame.address, walk.code);
	}
	if (chases)
		clues_end(!walk.is_damaged, thread, wall_ns);
	ADD(STATUS.frames, walk.steps);
	if (walk.is_damaged)
		return 0;
	// The same lines may run in one task that has a window, and in another that has none.
	head.fingerprint = (head.is_for_task ? meter_random() : sum) | 1;
	return is_described(head.fingerprint) || describe(&start, walk.depth, &head)
		       ? head.fingerprint
		       : 0;
}
