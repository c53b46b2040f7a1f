/* The image is linked at address 0, which makes each of these an offset. */
#include "daemon/agent/hooks.h"

#pragma GCC visibility push(hidden)
extern const char agent_boot[], agent_boot_end[], agent_peek[], agent_peek_recovered[];
#pragma GCC visibility pop

#define X(id, name) [FUNCTION_##id] = (uint64_t)hook_##id,
#define OTHER(id) [HOOK_##id] = (uint64_t)hook_##id
#define TABLE(table) X(table##_MALLOC, ) X(table##_CALLOC, ) X(table##_REALLOC, ) X(table##_FREE, )

__attribute__((section(".header"), used)) static const struct agent_header header = {
	.magic = AGENT_MAGIC,
	.start = (uint64_t)agent_start,
	.boot = (uint64_t)agent_boot,
	.boot_end = (uint64_t)agent_boot_end,
	.peek = (uint64_t)agent_peek,
	.peek_recovered = (uint64_t)agent_peek_recovered,
	.hooks = { OTHER(PYTHON_MALLOC), OTHER(PYTHON_CALLOC), OTHER(PYTHON_REALLOC),
		   OTHER(PYTHON_MMAP), OTHER(PYTHON_MMAP64), OTHER(PYTHON_MUNMAP),
		   OTHER(SMALL_MALLOC), OTHER(SMALL_CALLOC), OTHER(SMALL_REALLOC),
		   AGENT_IMPORTED_FUNCTIONS(X) TABLE(OBJECT) TABLE(BUFFER) },
};

struct agent agent;

/* The compiler clears some structures by calling this. */
__attribute__((visibility("hidden"))) void *memset(void *start, int value, size_t bytes);

void *memset(void *start, int value, size_t bytes)
{
	for (volatile char *at = start; bytes; bytes--)
		*at++ = (char)value;
	return start;
}
