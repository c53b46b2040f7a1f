#include "daemon/tracer/heap_stops.h"

#include "daemon/tracer/heap.h"
#include "daemon/tracer/heap_log.h"
#include "daemon/tracer/sample.h"
#include "daemon/tracer/ticks.h"
#include "daemon/tracer/windows.h"

#include <string.h>

/* For a stack with code that may soon be gone, and other code at its address. */
#define FRESH_CODE_HOLDS_MS 50

_Static_assert(QUESTION_SIGNAL == STOP_SIGNAL && QUESTION_CODE == POLL_MSG, "as agent.h says");

/* A signal handler may have jumped out of the question, and left other data in its place. */
static void give_answer(pid_t tid, const struct agent_question *question, uint64_t answer)
{
	if (answer &&
	    (uint64_t)ptrace(PTRACE_PEEKDATA, tid, question->answer_at, 0) == QUESTION_TOKEN)
		ptrace(PTRACE_POKEDATA, tid, question->answer_at, answer);
}

static uint64_t copy_stack(struct recording *rec, struct thread *thread,
			   const struct agent_question *question, struct heap_stop *out)
{
	struct registers regs;

	if (!registers_get(thread->tid, &regs))
		return ANSWER_NO;
	*out = (struct heap_stop){ question->subject,
				   (enum agent_topic)(question->kind - ASK_STACK) };
	enum stack_worth worth = sample_copy_frames(rec, thread, &regs);

	// The same lines may run in one task that has a window, and in another that has none.
	if (worth == STACK_TORN || windows_follow_tasks(rec, thread->target))
		return ANSWER_NO;
	return worth == STACK_LASTING ? FINGERPRINT_HOLDS_MS : FRESH_CODE_HOLDS_MS;
}

static uint64_t offer_plan(struct recording *rec, struct target *target)
{
	if (pace_doublings(&rec->pace, PACE_LIBRARIES)) {
		target->heap->next_plan_ns =
			MIN(target->heap->next_plan_ns, rec->now_ns + NS_PER_S);
		return ANSWER_NO;
	}
	pace_spend(&rec->pace, &rec->governor, PACE_LIBRARIES, 1);
	heap_ask_for_plan(rec, target, HEAP_PLAN_IMPORTS);
	return ANSWER_YES;
}

/* 0 leaves it unanswered, which is how an agent learns that it is no longer looked after. */
static uint64_t answer(struct recording *rec, struct thread *thread,
		       const struct agent_question *question, struct heap_stop *out)
{
	struct heap *heap = thread ? thread->target->heap : NULL;

	if (heap && heap->phase == HEAP_BOOTING && question->kind == ASK_IMAGE &&
	    thread->tid == heap->booting_tid)
		return heap_place_agent(rec, thread->target, question->subject) ? ANSWER_YES : 0;
	if (!heap || heap->phase != HEAP_RUNNING)
		return question->kind < ASK_DRAIN ? ANSWER_NO : 0;
	if (question->kind < ASK_DRAIN)
		return copy_stack(rec, thread, question, out);
	if (question->kind == ASK_SURVEY)
		return offer_plan(rec, thread->target);
	if (question->kind == ASK_STARTED && !heap->booted)
		heap_on_started(rec, thread->target);
	if (question->kind == ASK_DRAIN)
		heap_drain(rec, thread->target);
	return question->kind == ASK_DRAIN ? ANSWER_YES : 0;
}

bool heap_while_stopped(struct recording *rec, pid_t tid, struct thread *thread,
			const siginfo_t *info, struct heap_stop *out)
{
	struct heap *heap = thread ? thread->target->heap : NULL;
	struct agent_question question;

	*out = (struct heap_stop){ 0 };
	memcpy(&question, info, sizeof(question));
	if (info->si_code == QUESTION_CODE && question.token == QUESTION_TOKEN) {
		give_answer(tid, &question, answer(rec, thread, &question, out));
	} else if (heap && info->si_code == POLL_IN &&
		   ambush_has_sprung(&heap->ambush, tid, info->si_fd)) {
		heap_try_to_boot(rec, thread);
		if (heap->phase == HEAP_AMBUSHING)
			tick_hurry(rec, thread);
	} else {
		return false;
	}
	rec->turn_is_fixed = true;
	governor_hold_fixed(&rec->governor, clock_monotonic_ns() - rec->now_ns);
	return true;
}

void heap_after_stop(struct recording *rec, struct thread *thread, struct heap_stop stop)
{
	if (!stop.fingerprint)
		return;
	struct record_heap record = { thread_record(thread, RECORD_HEAP), clock_wall_ns(),
				      stop.fingerprint, .kind = HEAP_STACK };

	if (sample_publish(rec, thread, (struct amounts){ 0 }, 0, 1U << MEMO_ALLOCATING))
		link_write(thread->target->link, &record.header, sizeof(record));
	else
		heap_forget_fingerprints(thread->target);
	pace_spend(&rec->pace, &rec->governor, (enum pace_kind)stop.topic, 1);
	heap_set_pace(rec, thread->target);
}

bool heap_rescue(const struct thread *thread, int signal)
{
	const struct heap *heap = thread ? thread->target->heap : NULL;
	struct registers regs;
	siginfo_t info;

	if ((signal != SIGSEGV && signal != SIGBUS) || !heap || !heap->implant.address ||
	    ptrace(PTRACE_GETSIGINFO, thread->tid, 0, &info) < 0 || info.si_code <= 0 ||
	    !registers_get(thread->tid, &regs) ||
	    registers_for_unwinding(&regs).pc != heap->implant.address + agent_image->peek)
		return false;
	registers_set_pc(&regs, heap->implant.address + agent_image->peek_recovered);
	return registers_put(thread->tid, &regs);
}
