/* Finds the current thread's states. It follows the rules of daemon/capture/walk.c. */
#pragma once

#include "daemon/collect/kernel/bpf/frames.h"

static __always_inline bool is_own_state(struct scratch *s, uint64_t state)
{
	const struct capture_plan *plan = &s->image.plan;
	uint64_t pthread = pointer_at(s, state, plan->state_pthread);

	s->tick.is_torn |= pointer_at(s, state, plan->state_interp) != s->interp;
	if (!pthread || s->tick.is_torn)
		return false;
	if (!s->thread.pthread &&
	    peek(plan->state_tid ? state + plan->state_tid : pthread + plan->pthread_tid,
		 sizeof(int)) == (uint64_t)s->thread.inner_tid)
		s->thread.pthread = pthread;
	return pthread == s->thread.pthread;
}

/* One step of the search: to the next interpreter, or past one state. */
static long search_step(uint32_t index, struct loop *loop)
{
	struct scratch *s = loop->s;
	const struct capture_plan *plan = &s->image.plan;
	uint64_t state = s->state;

	(void)index;
	if (!state) {
		s->interp = pointer_at(s, s->interp, plan->interp_next);
		s->state = s->interp ? pointer_at(s, s->interp, plan->interp_threads) : 0;
		s->tick.is_torn |= ++s->interpreters > WALK_MAX_INTERPRETERS;
		return ends_loop_if(!s->interp || s->tick.is_torn);
	}
	s->state = pointer_at(s, state, plan->state_next);
	// A thread that has not started yet shows its creator's ids, and has no frames.
	if (is_own_state(s, state)) {
		s->thread.state = state;
		if (take_chain(state))
			s->state = 0;
	}
	return ends_loop_if(s->tick.is_torn);
}

static __always_inline bool cached_state_holds(struct scratch *s)
{
	const struct capture_plan *plan = &s->image.plan;
	struct kernel_thread *thread = &s->thread;

	if (!thread->state)
		return false;
	if (peek(thread->state + plan->state_pthread, 8) == thread->pthread &&
	    peek(thread->state + plan->state_interp, 8) == s->interp)
		return true;
	thread->state = 0;
	thread->failed_searches = 0;
	return false;
}

static __always_inline bool is_worth_searching(struct scratch *s)
{
	struct kernel_thread *thread = &s->thread;
	uint64_t list =
		s->state ? s->state ^ pointer_at(s, s->state, s->image.plan.state_id) << 47 : 0;

	if (list != thread->searched_list)
		thread->failed_searches = 0;
	thread->searched_list = list;
	thread->failed_searches++;
	return thread->failed_searches <= WALK_EAGER_SEARCHES ||
	       thread->failed_searches % WALK_RARE_SEARCH_EVERY == 0;
}

/* Appends all of the thread's frames. It may run in a subinterpreter on top of an older one. */
static __always_inline void take_thread(struct scratch *s)
{
	struct loop loop = { s };
	const struct capture_plan *plan = &s->image.plan;

	s->interp = pointer_at(s, plan->interpreters, 0);
	if (!s->interp)
		return;
	s->has_subinterpreters = pointer_at(s, s->interp, plan->interp_next);
	if (!s->has_subinterpreters && cached_state_holds(s) && take_chain(s->thread.state))
		return;
	s->state = pointer_at(s, s->interp, plan->interp_threads);
	if (s->tick.is_torn || (!s->has_subinterpreters && !is_worth_searching(s)))
		return;
	bpf_loop(WALK_MAX_STATES, search_step, &loop, 0);
	s->tick.is_torn |= s->interp != 0;
	if (s->depth)
		s->thread.failed_searches = 0;
}
