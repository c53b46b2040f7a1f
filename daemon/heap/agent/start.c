#include "daemon/heap/agent/start.h"

#include "daemon/heap/agent/imports.h"
#include "daemon/heap/agent/interpreter.h"
#include "daemon/heap/agent/life.h"
#include "daemon/heap/agent/log.h"
#include "daemon/heap/agent/meter.h"
#include "daemon/heap/agent/system.h"
#include "daemon/heap/agent/tables.h"
#include "daemon/heap/agent/tracked.h"

#define FINDINGS LASTING.findings

typedef uint64_t (*pointer_function)(void);
typedef int (*flag_function)(void);

static bool find_clock(void)
{
	struct library vdso;

	library_from_header(&vdso, LASTING.setup.vdso);
	LASTING.real[FUNCTION_CLOCK] = library_address(&vdso, MACHINE_VDSO_CLOCK);
	return LASTING.real[FUNCTION_CLOCK];
}

static bool find_thread_ids(const struct loader *loader)
{
	uint32_t offset = LASTING.setup.plan.pthread_tid;
	struct library library;

	if (!loader_look_up(loader, "pthread_self", &library))
		return false;
	LASTING.real[FUNCTION_PTHREAD_SELF] = library_address(&library, "pthread_self");
	uint64_t pthread = REAL(pointer_function, FUNCTION_PTHREAD_SELF)();

	LASTING.tid_offset =
		is_there(pthread + offset, (uint32_t)SYSTEM_CALL(get_thread_id)) ? offset : 0;
	return true;
}

static enum agent_outcome hook_all(struct loader *loader)
{
	const struct link_map *interpreter = interpreter_find(loader);

	if (!interpreter)
		return OUTCOME_NO_INTERPRETER;
	if (REAL(flag_function, FUNCTION_IS_FINALIZING)())
		return OUTCOME_FINALIZING;
	if (!find_thread_ids(loader))
		return OUTCOME_UNKNOWN_LOADER;
	FINDINGS = (struct agent_findings){ .namespace_count = loader->namespace_count };
	tracked_clear();
	meters_restart();
	log_restart();
	enum agent_outcome outcome = imports_hook(loader, interpreter);

	if (outcome != OUTCOME_STARTED) {
		life_unhook();
		return outcome;
	}
	tables_hook();
	STATUS.has_retired = agent.count.has_missed_sampler = LASTING.is_dismissed = false;
	__atomic_store_n(&LASTING.is_active, true, __ATOMIC_SEQ_CST);
	return OUTCOME_STARTED;
}

static enum agent_outcome start(void)
{
	struct loader loader;

	// It may still be at work for a sampler that has gone.
	__atomic_store_n(&LASTING.is_active, false, __ATOMIC_SEQ_CST);
	if (!find_clock() || SYSTEM_CALL(clear_at_fork, &agent.count) < 0)
		return OUTCOME_KERNEL_REFUSED;
	if (!loader_find(&loader))
		return OUTCOME_UNKNOWN_LOADER;
	if (!loader_lock(&loader))
		return OUTCOME_BUSY;
	life_unhook();
	enum agent_outcome outcome = hook_all(&loader);

	loader_unlock(&loader);
	return outcome;
}

void agent_start(void)
{
	uint64_t all = UINT64_MAX, blocked = 0;
	enum agent_outcome outcome = OUTCOME_BUSY;

	// A signal handler could call the loader, or never return, while its lock is held here.
	SYSTEM_CALL(set_signal_mask, &all, &blocked);
	if (life_begin_swapping()) {
		outcome = start();
		life_end_swapping();
	}
	SYSTEM_CALL(set_signal_mask, &blocked);
	__atomic_store_n(&STATUS.outcome, (uint8_t)outcome, __ATOMIC_RELEASE);
}
