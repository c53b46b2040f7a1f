#include "daemon/agent/inside.h"

#include <linux/futex.h>
#include <sys/mman.h>

/*
 * A library may have been unloaded since the reader looked at it, so the kernel takes the first
 * look at each slot: these futex calls wake nobody, and fail where the agent would crash.
 */
static bool holds(uint64_t slot, uint64_t value)
{
	const int compare = FUTEX_CMP_REQUEUE_PRIVATE;
	uint32_t idle = 0;

	return SYSTEM_CALL(SYS_futex, slot, compare, 0, 0, &idle, (uint32_t)value) >= 0 &&
	       SYSTEM_CALL(SYS_futex, slot + 4, compare, 0, 0, &idle, value >> 32) >= 0;
}

static bool is_writable(uint64_t slot)
{
	uint32_t idle = 0;

	return SYSTEM_CALL(SYS_futex, &idle, FUTEX_WAKE_OP_PRIVATE, 0, 0, slot,
			   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static void protect_again(uint64_t *open_page)
{
	if (*open_page)
		SYSTEM_CALL(SYS_mprotect, *open_page, agent.control.page_bytes, PROT_READ);
	*open_page = 0;
}

static bool open_slot(const struct agent_patch *patch, uint64_t *open_page)
{
	uint64_t page = patch->slot - patch->slot % agent.control.page_bytes;

	if (!(patch->flags & PATCH_READ_ONLY))
		return is_writable(patch->slot);
	if (page == *open_page)
		return true;
	protect_again(open_page);
	// If it is still writable, the loader is at work there and about to protect it.
	if (is_writable(patch->slot) ||
	    SYSTEM_CALL(SYS_mprotect, page, agent.control.page_bytes, PROT_READ | PROT_WRITE) < 0)
		return false;
	*open_page = page;
	return true;
}

enum pass {
	HOOK_PENDING,
	HOOK_ALL,
	UNHOOK_ALL,
};

static void run_pass(enum pass pass)
{
	uint32_t count = LOAD(agent.control.patch_count);
	uint64_t open_page = 0;

	for (uint32_t i = 0; i < count && i < AGENT_PATCHES_MAX; i++) {
		struct agent_patch patch = *(volatile struct agent_patch *)&agent.patches[i];
		uint64_t from = pass == UNHOOK_ALL ? patch.hook : patch.old;
		uint64_t to = pass == UNHOOK_ALL ? patch.old : patch.hook;

		if (patch.check != agent_patch_check(&patch) ||
		    (pass == HOOK_PENDING && !patch.pending))
			continue;
		agent.patches[i].pending = false;
		if (holds(patch.slot, from) &&
		    (!patch.witness.address || holds(patch.witness.address, patch.witness.value)) &&
		    open_slot(&patch, &open_page))
			__atomic_compare_exchange_n((uint64_t *)patch.slot, &from, to, false,
						    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
	}
	protect_again(&open_page);
}

/* Nobody waits for this: whoever finds it taken tries again at a later sample. */
static bool begin_patching(void)
{
	return !__atomic_exchange_n(&agent.status.patching, true, __ATOMIC_SEQ_CST);
}

static void end_patching(void)
{
	__atomic_store_n(&agent.status.patching, false, __ATOMIC_SEQ_CST);
}

static void unhook_if_retired(void)
{
	if (__atomic_load_n(&agent.status.active, __ATOMIC_SEQ_CST) || !begin_patching())
		return;
	if (!LOAD(agent.status.active))
		run_pass(UNHOOK_ALL);
	end_patching();
}

void patches_catch_up(void)
{
	uint8_t doorbell = LOAD(agent.control.doorbell);

	if (doorbell == agent.answered_doorbell || !begin_patching())
		return;
	agent.answered_doorbell = doorbell;
	if (agent.status.active)
		run_pass(HOOK_PENDING);
	end_patching();
	unhook_if_retired();
}

void agent_start(void)
{
	if (!begin_patching())
		return;
	STORE(agent.status.active, false);
	tracked_clear();
	meters_restart();
	agent.waiting_since_ns = 0;
	agent.unanswered = false;
	run_pass(HOOK_ALL);
	STORE(agent.status.active, true);
	end_patching();
}

/* Sampling ends at once. The hooks go now, or when the thread that is patching has done. */
void agent_retire(void)
{
	if (LOAD(agent.status.active) && !LOAD(agent.control.muted) &&
	    __atomic_exchange_n(&agent.status.active, false, __ATOMIC_SEQ_CST))
		unhook_if_retired();
}
