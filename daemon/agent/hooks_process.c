/* Changes to the process that the agent must keep up with: libraries, and seccomp filters. */
#include "daemon/agent/hooks.h"

#include <linux/prctl.h>

#define LIBRARY_PATIENCE_NS MILLISECONDS(100)

/* dlopen finds files by who calls it, so it cannot be wrapped. A dlsym follows it at once. */
HOOK(DLOPEN)
{
	STORE(agent.library_loaded, true);
	return PASS_ON(FUNCTION_DLOPEN);
}

SLOW_PATH void await_patches(void)
{
	uint8_t doorbell = LOAD(agent.control.doorbell);

	if (!LOAD(agent.status.active) || LOAD(agent.control.muted))
		return;
	int64_t start_ns = wall_clock_ns();

	STORE(agent.library_loaded, false);
	if (!log_is_read(start_ns) || ask(ASK_SURVEY, 0) != ANSWER_YES)
		return;
	while (LOAD(agent.control.doorbell) == doorbell &&
	       (uint64_t)(wall_clock_ns() - start_ns) < LIBRARY_PATIENCE_NS)
		nap();
	patches_catch_up();
}

HOOK(DLSYM)
{
	if (UNLIKELY(LOAD(agent.library_loaded)))
		await_patches();
	return PASS_ON(FUNCTION_DLSYM);
}

/* The agent calls into the interpreter, which may be unloaded once it has been shut down. */
HOOK(DLCLOSE)
{
	if (!is_sampling())
		agent_retire();
	return PASS_ON(FUNCTION_DLCLOSE);
}

/* A filter may kill the process for any call of the agent's, so the agent goes first. */
WIDE_HOOK(PRCTL)
{
	if ((int)a == PR_SET_SECCOMP)
		agent_retire();
	return PASS_ON_WIDE(FUNCTION_PRCTL);
}

void *hook_SYSCALL(WIDE_ARGUMENTS, uint64_t g)
{
	typedef void *(*widest_function)(WIDE_ARGUMENTS, uint64_t g);

	if (UNLIKELY((int)a == SYS_seccomp || ((int)a == SYS_prctl && (int)b == PR_SET_SECCOMP)))
		agent_retire();
	return REAL(widest_function, FUNCTION_SYSCALL)(a, b, c, d, e, f, g);
}
