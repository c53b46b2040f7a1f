/* Anonymous mappings, which are heap only as far as they have been touched. */
#include "daemon/heap/agent/clock.h"
#include "daemon/heap/agent/hooks.h"
#include "daemon/heap/agent/life.h"
#include "daemon/heap/agent/log.h"

#include <sys/mman.h>

#define MEASURED_FROM_BYTES (1 << 20)
#define MEASURE_PATIENCE_NS MILLISECONDS(50)

/* Only the sampler can see which pages were touched, so a large mapping waits for it to look. */
static void tell_unmap(uint64_t address, uint64_t bytes, bool is_sampled)
{
	struct heap_unmap end = {
		{ .kind = HEAP_UNMAP }, address, bytes, .resident_bytes = HEAP_UNMEASURED
	};
	bool waits = is_sampled && bytes >= MEASURED_FROM_BYTES && LOAD(CONTROL.may_wait);
	int64_t start_ns = waits ? monotonic_ns() : 0;

	end.stays_until_ns = waits ? start_ns + MEASURE_PATIENCE_NS : 0;
	if (!sample_tell_end(&end.entry, sizeof(end)) || !waits)
		return;
	// The sampler allows the next wait, if it is still there and can afford one.
	STORE(CONTROL.may_wait, false);
	log_await_drain(end.stays_until_ns);
	ADD(STATUS.waited_us, (uint32_t)((monotonic_ns() - start_ns) / 1000));
}

/* Only a mapping's start is tracked, so the reader hears of every other range that goes. */
static bool end_range(uint64_t address, uint64_t bytes, bool tell_anyway)
{
	bool tracked = may_be_tracked(address) && tracked_remove(address);

	if (tracked || tell_anyway)
		tell_unmap(address, bytes, tracked);
	return tracked;
}

static void *keep_mapping(void *mapping, uint64_t bytes)
{
	struct agent_meter *meter = meter_among(LASTING.block_meters);
	struct heap_sample sample;

	if (mapping != MAP_FAILED && meter_is_due(meter, bytes) &&
	    sample_pick(meter, (struct request){ HEAP_MAP, MOMENT_CALL, .bytes = bytes }, &sample))
		sample_keep(&sample, mapping);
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
	// An interpreter that shuts down unmaps the frames of threads that are still running.
	if (life_enter())
		life_leave();
	else
		life_await_others();
	return PASS_ON_WIDE(FUNCTION_MUNMAP);
}
