/* The end of the process, and that of its interpreter. */
#include "daemon/heap/agent/hooks.h"
#include "daemon/heap/agent/life.h"

HOOK(EXIT)
{
	life_await_sampler();
	return PASS_ON(FUNCTION_EXIT);
}

static bool is_interpreters(uint64_t address)
{
	return is_within(LASTING.interpreter.extent, address);
}

/*
 * Each library calls this with an address of its own, as it is unloaded and as the process exits.
 * The agent calls into the interpreter, so it must have stopped by the time that one goes.
 */
HOOK(CXA_FINALIZE)
{
	if (is_interpreters(a))
		life_retire();
	if (life_enter()) {
		life_leave();
	} else {
		life_await_others();
		life_await_sampler();
	}
	// Nothing may look at the tables of an interpreter that has gone.
	if (is_interpreters(a) && life_begin_swapping()) {
		LASTING.tables[0] = LASTING.missed_tables = 0;
		life_end_swapping();
	}
	return PASS_ON(FUNCTION_CXA_FINALIZE);
}
