/* malloc and its kin, C++'s new and delete where they do not call those, and copies. */
#include "daemon/agent/hooks.h"

void *allocate_sampled(uint64_t a, uint64_t b, uint64_t c, enum agent_function function,
		       enum agent_event_kind kind, uint64_t bytes)
{
	struct agent_event event;
	bool picked = sample_pick(meter_among(agent.block_meters), kind, bytes, &event);
	void *block = REAL(hooked_function, function)(a, b, c, 0);

	return picked ? sample_keep(&event, block) : block;
}

void *free_tracked(uint64_t a, uint64_t b, uint64_t c, enum agent_function function, uint64_t block)
{
	sample_end((void *)block);
	return REAL(hooked_function, function)(a, b, c, 0);
}

ALWAYS_INLINE bool block_is_due(uint64_t bytes)
{
	return meter_is_due(meter_among(agent.block_meters), bytes);
}

#define ALLOCATING_HOOK(name, function, kind, bytes)                             \
	HOOK(name)                                                               \
	{                                                                        \
		if (block_is_due(bytes))                                         \
			return allocate_sampled(a, b, c, function, kind, bytes); \
		return PASS_ON(function);                                        \
	}

ALLOCATING_HOOK(MALLOC, FUNCTION_MALLOC, AGENT_ALLOC, a)
ALLOCATING_HOOK(CALLOC, FUNCTION_CALLOC, AGENT_ALLOC, product(a, b))
ALLOCATING_HOOK(ALIGNED_ALLOC, FUNCTION_ALIGNED_ALLOC, AGENT_ALLOC, b)
ALLOCATING_HOOK(MEMALIGN, FUNCTION_MEMALIGN, AGENT_ALLOC, b)
ALLOCATING_HOOK(VALLOC, FUNCTION_VALLOC, AGENT_ALLOC, a)
ALLOCATING_HOOK(PVALLOC, FUNCTION_PVALLOC, AGENT_ALLOC, a)
ALLOCATING_HOOK(PYTHON_MALLOC, FUNCTION_MALLOC, AGENT_ALLOC_PYTHON, a)
ALLOCATING_HOOK(PYTHON_CALLOC, FUNCTION_CALLOC, AGENT_ALLOC_PYTHON, product(a, b))
ALLOCATING_HOOK(NEW_NOTHROW, FUNCTION_NEW_NOTHROW, AGENT_ALLOC, a)
ALLOCATING_HOOK(NEW_ARRAY_NOTHROW, FUNCTION_NEW_ARRAY_NOTHROW, AGENT_ALLOC, a)
ALLOCATING_HOOK(NEW_ALIGNED_NOTHROW, FUNCTION_NEW_ALIGNED_NOTHROW, AGENT_ALLOC, a)
ALLOCATING_HOOK(NEW_ARRAY_ALIGNED_NOTHROW, FUNCTION_NEW_ARRAY_ALIGNED_NOTHROW, AGENT_ALLOC, a)

/* A sample comes from the twin that does not throw; if that fails, the real one may. */
#define THROWING_HOOK(name, ...)                                                            \
	HOOK(name)                                                                          \
	{                                                                                   \
		void *block = block_is_due(a) ? allocate_sampled(a, __VA_ARGS__,            \
								 FUNCTION_##name##_NOTHROW, \
								 AGENT_ALLOC, a)            \
					      : NULL;                                       \
                                                                                            \
		return block ? block : PASS_ON(FUNCTION_##name);                            \
	}
/* Stands for std::nothrow, which nobody looks at. */
#define TAG ((uint64_t)&agent)

THROWING_HOOK(NEW, TAG, 0)
THROWING_HOOK(NEW_ARRAY, TAG, 0)
THROWING_HOOK(NEW_ALIGNED, b, TAG)
THROWING_HOOK(NEW_ARRAY_ALIGNED, b, TAG)

SLOW_PATH void *align_sampled(uint64_t a, uint64_t b, uint64_t c)
{
	struct agent_event event;
	bool picked = sample_pick(meter_among(agent.block_meters), AGENT_ALLOC, c, &event);
	void *error = REAL(hooked_function, FUNCTION_POSIX_MEMALIGN)(a, b, c, 0);

	if (picked && (int)(uint64_t)error == 0)
		sample_keep(&event, *(void **)a);
	return error;
}

HOOK(POSIX_MEMALIGN)
{
	return block_is_due(c) ? align_sampled(a, b, c) : PASS_ON(FUNCTION_POSIX_MEMALIGN);
}

ALWAYS_INLINE void *reallocate(uint64_t block, uint64_t bytes, enum agent_event_kind kind)
{
	if (may_be_tracked((void *)block))
		sample_end((void *)block);
	if (block_is_due(bytes))
		return allocate_sampled(block, bytes, 0, FUNCTION_REALLOC, kind, bytes);
	return REAL(hooked_function, FUNCTION_REALLOC)(block, bytes, 0, 0);
}

HOOK(REALLOC)
{
	return reallocate(a, b, AGENT_ALLOC);
}

HOOK(PYTHON_REALLOC)
{
	STORE(agent.last_reallocated, (void *)a);
	return reallocate(a, b, AGENT_ALLOC_PYTHON);
}

#define X(name, symbol)                                                   \
	HOOK(name)                                                        \
	{                                                                 \
		if (may_be_tracked((void *)a))                            \
			return free_tracked(a, b, c, FUNCTION_##name, a); \
		return PASS_ON(FUNCTION_##name);                          \
	}
AGENT_FREE_FUNCTIONS(X)
#undef X

SLOW_PATH void *copy_sampled(uint64_t a, uint64_t b, uint64_t c, uint64_t d,
			     enum agent_function function)
{
	struct agent_event event;

	if (sample_pick(meter_among(agent.copy_meters), AGENT_COPY, c, &event))
		sample_keep(&event, (void *)a);
	return PASS_ON(function);
}

#define X(name, symbol)                                                   \
	HOOK(name)                                                        \
	{                                                                 \
		if (meter_is_due(meter_among(agent.copy_meters), c))      \
			return copy_sampled(a, b, c, d, FUNCTION_##name); \
		return PASS_ON(FUNCTION_##name);                          \
	}
AGENT_COPY_FUNCTIONS(X)
#undef X
