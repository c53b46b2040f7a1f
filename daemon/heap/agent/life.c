#include "daemon/heap/agent/life.h"

#include "daemon/heap/agent/clock.h"
#include "daemon/heap/agent/log.h"
#include "daemon/heap/agent/tables.h"

#define PATIENCE_NS MILLISECONDS(100)

typedef int (*flag_function)(void);

bool life_begin_swapping(void)
{
	return !__atomic_exchange_n(&agent.count.is_swapping, true, __ATOMIC_SEQ_CST);
}

void life_end_swapping(void)
{
	__atomic_store_n(&agent.count.is_swapping, false, __ATOMIC_SEQ_CST);
}

static bool is_active(void)
{
	return __atomic_load_n(&LASTING.is_active, __ATOMIC_SEQ_CST);
}

static void unhook_exports(void)
{
	for (size_t i = 0; i < AGENT_EXPORTS_MAX && LASTING.exports[i].pointer; i++) {
		const struct agent_export *export = &LASTING.exports[i];

		swap_word((uint64_t) export->pointer, export->changed, export->original);
	}
}

void life_unhook(void)
{
	unhook_exports();
	tables_unhook();
}

static void come_inside(void)
{
	__atomic_fetch_add(&agent.count.inside, 1, __ATOMIC_SEQ_CST);
}

void life_leave(void)
{
	__atomic_fetch_sub(&agent.count.inside, 1, __ATOMIC_SEQ_CST);
}

void life_tidy(void)
{
	if (is_active() || !life_begin_swapping())
		return;
	if (!is_active())
		life_unhook();
	life_end_swapping();
}

void life_retire(void)
{
	come_inside();
	if (__atomic_exchange_n(&LASTING.is_active, false, __ATOMIC_SEQ_CST)) {
		STORE(STATUS.has_retired, true);
		life_tidy();
	}
	life_leave();
}

bool life_enter(void)
{
	if (!LOAD(LASTING.is_active))
		return false;
	come_inside();
	// An interpreter that shuts down frees what had leaked, which would hide the leak.
	if (is_active() && !LOAD(LASTING.is_dismissed) &&
	    !REAL(flag_function, FUNCTION_IS_FINALIZING)())
		return true;
	life_retire();
	life_leave();
	return false;
}

void life_await_others(void)
{
	if (!LOAD(agent.count.inside) || LOAD(agent.count.has_missed_others))
		return;
	int64_t until_ns = monotonic_ns() + 10 * PATIENCE_NS;

	while (__atomic_load_n(&agent.count.inside, __ATOMIC_SEQ_CST)) {
		if (monotonic_ns() > until_ns) {
			STORE(agent.count.has_missed_others, true);
			return;
		}
		machine_relax();
	}
}

void life_await_sampler(void)
{
	if (!LOAD(CONTROL.owner) || LOAD(LASTING.is_dismissed) ||
	    LOAD(agent.count.has_missed_sampler))
		return;
	int64_t now_ns = monotonic_ns();

	if (!log_is_abandoned(now_ns))
		log_await_drain(now_ns + PATIENCE_NS);
	// A sampler that has let it wait in vain is gone.
	if (monotonic_ns() >= now_ns + PATIENCE_NS)
		STORE(agent.count.has_missed_sampler, true);
}
