/*
 * The code that brings the agent in. The sampler copies it to the unused end of a library's code
 * and sends a stopped thread there, so it may refer to nothing outside its section. The thread
 * returns by itself to where it was, whatever becomes of the sampler meanwhile.
 */
#include "daemon/heap/agent/system.h"

#define MOST_NAPS 400

__asm__(".pushsection .boot.entry, \"ax\"\n" MACHINE_BOOT_CODE ".popsection");

/* Its code is never writable from inside, so this passes where code may not be made at run time. */
ALWAYS_INLINE uint64_t map_agent(void)
{
	long at = SYSTEM_CALL(map_agent);

	if (IS_ERROR(at))
		return 0;
	// One huge page would be more than all that the agent touches.
	SYSTEM_CALL(avoid_huge_pages, at);
	if (SYSTEM_CALL(make_writable, at + AGENT_STATE_OFFSET, sizeof(struct agent)) == 0)
		return (uint64_t)at;
	SYSTEM_CALL(unmap_agent, at);
	return 0;
}

/*
 * `earlier` is an agent that is there already, or 0. The sampler finds a new one's memory by its
 * mark, and fills it. If that takes too long the memory stays, since the write may still come.
 */
__attribute__((section(".boot"), used, noinline)) static void boot(uint64_t earlier)
{
	uint64_t at = earlier ? earlier : map_agent();
	struct agent_setup *setup = &((struct agent *)(at + AGENT_STATE_OFFSET))->lasting.setup;

	if (!at)
		return;
	STORE(setup->bytes, AGENT_BYTES);
	STORE(setup->magic, AGENT_MAGIC);
	for (int naps = 0; !__atomic_load_n(&setup->is_ready, __ATOMIC_ACQUIRE); naps++) {
		if (naps == MOST_NAPS)
			return;
		nap();
	}
	machine_expect_new_code();
	((void (*)(void))(at + ((const volatile struct agent_header *)at)->start))();
}
