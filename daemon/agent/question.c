#include "daemon/agent/inside.h"

#include <signal.h>
#include <time.h>

#define QUESTION_MASK (UINT64_C(1) << (QUESTION_SIGNAL - 1))
#define NAP_NS 200000

int64_t wall_clock_ns(void)
{
	struct timespec now = { 0 };

	SYSTEM_CALL(SYS_clock_gettime, CLOCK_REALTIME, &now);
	return now.tv_sec * MILLISECONDS(1000) + now.tv_nsec;
}

void nap(void)
{
	struct timespec length = { .tv_nsec = NAP_NS };

	SYSTEM_CALL(SYS_nanosleep, &length);
}

/* A thread that has just blocked the signal may have one of the tracer's stuck behind its mask. */
static bool drop_stuck_tick(void)
{
	uint64_t mask = QUESTION_MASK;
	struct timespec at_once = { 0 };
	siginfo_t info;

	info.si_code = POLL_IN;
	if (SYSTEM_CALL(SYS_rt_sigtimedwait, &mask, &info, &at_once, sizeof(mask)) < 0 ||
	    info.si_code == POLL_IN)
		return true;
	// It is the program's own, and goes back as it was. A thread may say that it came from
	// anywhere.
	long tid = SYSTEM_CALL(SYS_gettid);

	if (info.si_code == SI_TKILL)
		SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), tid, QUESTION_SIGNAL,
			    &info);
	else
		SYSTEM_CALL(SYS_rt_sigqueueinfo, tid, QUESTION_SIGNAL, &info);
	return false;
}

static bool is_pending(void)
{
	uint64_t pending = QUESTION_MASK;

	SYSTEM_CALL(SYS_rt_sigpending, &pending, sizeof(pending));
	return pending & QUESTION_MASK;
}

/* Servers block every signal in their workers. That hides nothing if this one is not in use. */
static bool may_unblock(void)
{
	uint64_t action[4] = { UINT64_MAX };

	SYSTEM_CALL(SYS_rt_sigaction, QUESTION_SIGNAL, 0, action, sizeof(uint64_t));
	// The thread and the process can each have one pending.
	return action[0] <= (uint64_t)SIG_IGN &&
	       (!is_pending() || (drop_stuck_tick() && !is_pending()));
}

uint64_t ask(enum agent_question_kind kind, uint64_t subject)
{
	uint64_t blocked = QUESTION_MASK, mask = QUESTION_MASK;
	int32_t only_pid = LOAD(agent.control.only_pid);

	// A question that nobody takes away reaches the program's handler, so there is only one.
	if (LOAD(agent.unanswered) || (only_pid && only_pid != SYSTEM_CALL(SYS_getpid)))
		return 0;
	SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, 0, &blocked, sizeof(blocked));
	if (blocked & mask) {
		if (!may_unblock())
			return 0;
		SYSTEM_CALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, 0, sizeof(mask));
	}
	uint64_t answer = raise_question(kind, subject);

	if (blocked & mask)
		SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, &mask, 0, sizeof(mask));
	if (!answer)
		STORE(agent.unanswered, true);
	return answer;
}
