/* The start of the image. It is linked at address 0, which makes each address here an offset. */
#include "daemon/heap/agent/hooks.h"
#include "daemon/heap/agent/start.h"

extern const char agent_boot[], agent_boot_end[], agent_second[], agent_second_end[];

#define X(id, name) [FUNCTION_##id] = (uint64_t)hook_##id,
#define OTHER(id) [HOOK_##id] = (uint64_t)hook_##id
#define TABLE(table) X(table##_MALLOC, ) X(table##_CALLOC, ) X(table##_REALLOC, ) X(table##_FREE, )

__attribute__((section(".header"), used)) const struct agent_header agent_header = {
	.magic = AGENT_MAGIC,
	.second_hooks = { (uint64_t)agent_second, (uint64_t)agent_second_end },
	.start = (uint64_t)agent_start,
	.boot = (uint64_t)agent_boot,
	.boot_end = (uint64_t)agent_boot_end,
	.hooks = { OTHER(PYTHON_MALLOC), OTHER(PYTHON_CALLOC), OTHER(PYTHON_REALLOC),
		   OTHER(PYTHON_MMAP), OTHER(PYTHON_MMAP64), OTHER(PYTHON_MUNMAP),
		   OTHER(SMALL_MALLOC), OTHER(SMALL_CALLOC), OTHER(SMALL_REALLOC),
		   OTHER(MUSL_MALLOC), AGENT_IMPORTED_FUNCTIONS(X) TABLE(OBJECT) TABLE(BUFFER) },
};

struct agent agent;

/* The compiler clears and copies some structures by calling these. */
void *memset(void *start, int value, size_t bytes);
void *memcpy(void *to, const void *from, size_t bytes);

void *memset(void *start, int value, size_t bytes)
{
	for (volatile char *at = start; bytes; bytes--)
		*at++ = (char)value;
	return start;
}

void *memcpy(void *to, const void *from, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		((volatile char *)to)[i] = ((const char *)from)[i];
	return to;
}
