/*
 * The code that brings the agent in. The tracer copies it to the unused end of a library's code and
 * sends a stopped thread there, so it may refer to nothing outside its section. The thread returns
 * by itself to where it was, whatever becomes of the tracer meanwhile.
 */
#include "daemon/agent/inside.h"

#include <sys/mman.h>

#define BOOT_CODE __attribute__((section(".boot"), used, noinline))
#define IS_ERROR(result) ((uint64_t)(result) > (uint64_t)-4096)

__asm__(".pushsection .boot.entry, \"ax\"\n" MACHINE_BOOT_CODE ".popsection");

BOOT_CODE static uint64_t boot_ask(uint64_t kind, uint64_t subject)
{
	return raise_question(kind, subject);
}

/* Its code is never writable from inside, so this passes where code may not be made at run time. */
ALWAYS_INLINE uint64_t map_agent(void)
{
	long at = SYSTEM_CALL(SYS_mmap, 0, AGENT_BYTES, PROT_READ | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	if (IS_ERROR(at))
		return 0;
	if (SYSTEM_CALL(SYS_mprotect, at + AGENT_STATE_OFFSET, sizeof(struct agent),
			PROT_READ | PROT_WRITE) == 0)
		return (uint64_t)at;
	SYSTEM_CALL(SYS_munmap, at, AGENT_BYTES);
	return 0;
}

/* `earlier` is an agent that is there already, or 0. */
BOOT_CODE static void boot(uint64_t earlier)
{
	uint64_t at = earlier ? earlier : map_agent();

	if (boot_ask(ASK_IMAGE, at) == ANSWER_YES) {
		((void (*)(void))(at + ((const volatile struct agent_header *)at)->start))();
		boot_ask(ASK_STARTED, at);
	} else if (at && !earlier) {
		SYSTEM_CALL(SYS_munmap, at, AGENT_BYTES);
	}
}
