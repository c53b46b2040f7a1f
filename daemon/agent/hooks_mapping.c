/* Anonymous mappings, which are heap only as far as they have been touched. */
#include "daemon/agent/hooks.h"

#include <sys/mman.h>

#define PAGES_PER_LOOK 1024
/* Of a larger mapping, this many stretches stand for the whole. */
#define MOST_LOOKS 256

static uint64_t count_resident(uint64_t address, uint64_t pages)
{
	uint64_t flags[PAGES_PER_LOOK / 8], count = 0;

	flags[(pages - 1) / 8] = 0;
	if (SYSTEM_CALL(SYS_mincore, address, pages * agent.control.page_bytes, flags) < 0)
		return 0;
	for (uint64_t i = 0; i < (pages + 7) / 8; i++)
		// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): by mincore
		count += (flags[i] & UINT64_C(0x0101010101010101)) * UINT64_C(0x0101010101010101) >>
			 56;
	return count;
}

static uint64_t resident_bytes(uint64_t address, uint64_t bytes)
{
	uint64_t page_bytes = agent.control.page_bytes, count = 0;
	uint64_t pages = bytes / page_bytes + (bytes % page_bytes != 0);
	uint64_t stride = pages / ((uint64_t)MOST_LOOKS * PAGES_PER_LOOK + 1) + 1;

	for (uint64_t at = 0; at < pages; at += stride * PAGES_PER_LOOK)
		count += count_resident(address + at * page_bytes,
					pages - at < PAGES_PER_LOOK ? pages - at : PAGES_PER_LOOK);
	return (count * stride < pages ? count * stride : pages) * page_bytes;
}

/* Only a mapping's start is tracked, so the reader hears of every other range that goes. */
static bool end_range(uint64_t address, uint64_t bytes, bool tell_anyway)
{
	bool tracked = may_be_tracked((void *)address) && tracked_remove(address);
	bool measurable = tracked && LOAD(agent.status.active) && !LOAD(agent.control.muted);

	if (tracked || tell_anyway)
		sample_tell_end(&(struct agent_event){
			AGENT_UNMAP, .address = address, .bytes = bytes,
			.weight = measurable ? resident_bytes(address, bytes) : AGENT_UNMEASURED });
	return tracked;
}

static void *keep_mapping(void *mapping, uint64_t bytes)
{
	struct agent_meter *meter = meter_among(agent.block_meters);
	struct agent_event event;

	if (mapping != MAP_FAILED && meter_is_due(meter, bytes) &&
	    sample_pick(meter, AGENT_MAP, bytes, &event))
		sample_keep(&event, mapping);
	return mapping;
}

static void *map(WIDE_ARGUMENTS, enum agent_function function)
{
	if (d & MAP_FIXED)
		end_range(a, b, true);
	if (!(d & MAP_ANONYMOUS))
		return PASS_ON_WIDE(function);
	return keep_mapping(PASS_ON_WIDE(function), b);
}

WIDE_HOOK(MMAP)
{
	return map(a, b, c, d, e, f, FUNCTION_MMAP);
}

WIDE_HOOK(MMAP64)
{
	return map(a, b, c, d, e, f, FUNCTION_MMAP64);
}

WIDE_HOOK(MUNMAP)
{
	end_range(a, b, true);
	return PASS_ON_WIDE(FUNCTION_MUNMAP);
}

WIDE_HOOK(MREMAP)
{
	if (!end_range(a, b, false))
		return PASS_ON_WIDE(FUNCTION_MREMAP);
	return keep_mapping(PASS_ON_WIDE(FUNCTION_MREMAP), c);
}

/* The interpreter's private mappings are its arenas. Shared ones are a built-in mmap module's. */
static void *map_for_python(WIDE_ARGUMENTS, enum agent_function function)
{
	if (d & MAP_SHARED)
		return map(a, b, c, d, e, f, function);
	// While pymalloc's hooks are out, a heap can grow with no other call to the agent.
	if (!LOAD(agent.control.muted))
		patches_catch_up();
	return PASS_ON_WIDE(function);
}

WIDE_HOOK(PYTHON_MMAP)
{
	return map_for_python(a, b, c, d, e, f, FUNCTION_MMAP);
}

WIDE_HOOK(PYTHON_MMAP64)
{
	return map_for_python(a, b, c, d, e, f, FUNCTION_MMAP64);
}

WIDE_HOOK(PYTHON_MUNMAP)
{
	end_range(a, b, false);
	return PASS_ON_WIDE(FUNCTION_MUNMAP);
}
