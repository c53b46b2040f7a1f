#include "daemon/heap/agent/start.h"

#include "daemon/heap/agent/imports.h"
#include "daemon/heap/agent/interpreter.h"
#include "daemon/heap/agent/life.h"
#include "daemon/heap/agent/log.h"
#include "daemon/heap/agent/meter.h"
#include "daemon/heap/agent/system.h"
#include "daemon/heap/agent/tables.h"
#include "daemon/heap/agent/tracked.h"

#include <signal.h>
#include <sys/mman.h>

#define FINDINGS LASTING.findings
#define JUMP_MAX_BYTES 32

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
		is_there(pthread + offset, (uint32_t)SYSTEM_CALL(SYS_gettid)) ? offset : 0;
	return true;
}

static bool map_code_at(uint64_t address)
{
	uint64_t start = address - address % LASTING.setup.page_bytes;
	uint64_t bytes = address + JUMP_MAX_BYTES - start;
	long at = SYSTEM_CALL(SYS_mmap, start, bytes, PROT_READ | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1);

	if (!IS_ERROR(at) && (uint64_t)at != start)
		SYSTEM_CALL(SYS_munmap, at, bytes);
	return (uint64_t)at == start;
}

/* See duty_cycle.h. The highest bytes go first, as they lead furthest from all that is in use. */
static void make_room_for_jump(void)
{
	uint64_t pymalloc = LASTING.real[FUNCTION_OBJECT_MALLOC];

	if (LASTING.hooks_small_only && FINDINGS.pymalloc == pymalloc)
		return;
	FINDINGS.jump = FINDINGS.pymalloc = 0;
	for (int bit = 45; LASTING.hooks_small_only && !FINDINGS.jump && bit >= 34; bit--) {
		if (map_code_at(pymalloc ^ UINT64_C(1) << bit)) {
			FINDINGS.pymalloc = pymalloc;
			FINDINGS.jump = pymalloc ^ UINT64_C(1) << bit;
		}
	}
}

static enum agent_outcome hook_all(const struct loader *loader)
{
	const struct link_map *interpreter = interpreter_find(loader);

	if (!interpreter)
		return OUTCOME_NO_INTERPRETER;
	if (REAL(flag_function, FUNCTION_IS_FINALIZING)())
		return OUTCOME_FINALIZING;
	if (!find_thread_ids(loader))
		return OUTCOME_UNKNOWN_LOADER;
	FINDINGS.gaps = 0;
	tracked_clear();
	meters_restart();
	log_restart();
	if (!imports_hook(loader, interpreter)) {
		life_unhook();
		return OUTCOME_KERNEL_REFUSED;
	}
	tables_hook();
	make_room_for_jump();
	STATUS.has_retired = agent.count.has_missed_sampler = LASTING.is_dismissed = false;
	__atomic_store_n(&LASTING.is_active, true, __ATOMIC_SEQ_CST);
	return OUTCOME_STARTED;
}

static enum agent_outcome start(void)
{
	struct loader loader;

	// It may still be at work for a sampler that has gone.
	__atomic_store_n(&LASTING.is_active, false, __ATOMIC_SEQ_CST);
	if (!find_clock() ||
	    SYSTEM_CALL(SYS_madvise, &agent.count, sizeof(agent.count), MADV_WIPEONFORK) < 0)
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
	SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, &all, &blocked, sizeof(all));
	if (life_begin_swapping()) {
		outcome = start();
		life_end_swapping();
	}
	SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, 0, sizeof(blocked));
	__atomic_store_n(&STATUS.outcome, (uint8_t)outcome, __ATOMIC_RELEASE);
}
