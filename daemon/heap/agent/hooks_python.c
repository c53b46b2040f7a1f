/* CPython's allocator tables. The first argument of each function is the table's context. */
#include "daemon/heap/agent/hooks.h"

/*
 * pymalloc's free is the hottest call there is, and has no hook: a sampled block is asked for too
 * large for the pools, so that it comes from malloc, and its end shows at that free.
 */
#define ENLARGED_BYTES (PYMALLOC_MAX_BYTES + 1)

ALWAYS_INLINE bool small_is_due(uint64_t bytes)
{
	return bytes <= PYMALLOC_MAX_BYTES &&
	       UNLIKELY((LASTING.small_meter.left -= (int64_t)bytes) < 0);
}

/* Null if the request is no sample, or if its enlarged self cannot be had. */
static void *enlarge(uint64_t context, uint64_t b, enum agent_function function, uint64_t bytes)
{
	struct request request = { HEAP_ALLOC_PYTHON, MOMENT_OBJECT, bytes };
	struct heap_sample sample;

	if (!sample_pick(&LASTING.small_meter, request, &sample))
		return NULL;
	// The hook on malloc is about to take this off again.
	meter_among(LASTING.block_meters)->left += ENLARGED_BYTES;
	return sample_keep(&sample, REAL(hooked_function, function)(context, b, ENLARGED_BYTES, 0));
}

SLOW_PATH void *small_malloc_sampled(uint64_t context, uint64_t bytes)
{
	void *block = enlarge(context, ENLARGED_BYTES, FUNCTION_OBJECT_MALLOC, bytes);

	return block ? block : REAL(hooked_function, FUNCTION_OBJECT_MALLOC)(context, bytes, 0, 0);
}

HOOK(SMALL_MALLOC)
{
	return small_is_due(b) ? small_malloc_sampled(a, b) : PASS_ON(FUNCTION_OBJECT_MALLOC);
}

HOOK(SMALL_CALLOC)
{
	bool due = (b | c) <= PYMALLOC_MAX_BYTES && small_is_due(b * c);
	void *block = due ? enlarge(a, 1, FUNCTION_OBJECT_CALLOC, b * c) : NULL;

	return block ? block : PASS_ON(FUNCTION_OBJECT_CALLOC);
}

HOOK(SMALL_REALLOC)
{
	if (c > PYMALLOC_MAX_BYTES)
		return PASS_ON(FUNCTION_OBJECT_REALLOC);
	STORE(LASTING.last_reallocated, (void *)&agent);
	void *block = PASS_ON(FUNCTION_OBJECT_REALLOC);

	// A block that came from malloc stays there however it shrinks, and has been counted.
	if (!block || LOAD(LASTING.last_reallocated) == (void *)b || !small_is_due(c))
		return block;
	void *moved = enlarge(a, (uint64_t)block, FUNCTION_OBJECT_REALLOC, c);

	return moved ? moved : block;
}

/* Any other allocator has all four of its functions hooked. */
ALWAYS_INLINE void *allocate(uint64_t a, uint64_t b, uint64_t c, enum agent_function function,
			     uint64_t bytes)
{
	if (bytes <= LASTING.object_limit && meter_is_due(meter_among(LASTING.block_meters), bytes))
		return allocate_sampled(a, b, c, function, HEAP_ALLOC_PYTHON, bytes);
	return REAL(hooked_function, function)(a, b, c, 0);
}

#define TABLE_HOOKS(table)                                                          \
	HOOK(table##_MALLOC)                                                        \
	{                                                                           \
		return allocate(a, b, c, FUNCTION_##table##_MALLOC, b);             \
	}                                                                           \
	HOOK(table##_CALLOC)                                                        \
	{                                                                           \
		return allocate(a, b, c, FUNCTION_##table##_CALLOC, product(b, c)); \
	}                                                                           \
	HOOK(table##_REALLOC)                                                       \
	{                                                                           \
		if (may_be_tracked(b))                                              \
			sample_end(b);                                              \
		return allocate(a, b, c, FUNCTION_##table##_REALLOC, c);            \
	}                                                                           \
	HOOK(table##_FREE)                                                          \
	{                                                                           \
		if (may_be_tracked(b))                                              \
			return free_tracked(a, b, c, FUNCTION_##table##_FREE, b);   \
		return PASS_ON(FUNCTION_##table##_FREE);                            \
	}

TABLE_HOOKS(OBJECT)
TABLE_HOOKS(BUFFER)
