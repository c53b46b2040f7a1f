/* malloc and its kin, C++'s new and delete where they do not call those, and copies. */
#include "daemon/heap/agent/hooks.h"

void *allocate_sampled(uint64_t a, uint64_t b, uint64_t c, enum agent_function function,
		       enum heap_entry_kind kind, uint64_t bytes)
{
	struct heap_sample sample;
	enum moment moment = function < FUNCTION_IMPORTED_COUNT ? MOMENT_CALL : MOMENT_OBJECT;
	bool picked = sample_pick(meter_among(LASTING.block_meters),
				  (struct request){ kind, moment, .bytes = bytes }, &sample);
	void *block = REAL(hooked_function, function)(a, b, c, 0);

	return picked ? sample_keep(&sample, block) : block;
}

void *free_tracked(uint64_t a, uint64_t b, uint64_t c, enum agent_function function, uint64_t block)
{
	sample_end(block);
	return REAL(hooked_function, function)(a, b, c, 0);
}

ALWAYS_INLINE bool block_is_due(uint64_t bytes)
{
	return meter_is_due(meter_among(LASTING.block_meters), bytes);
}

#define ALLOCATING_HOOK(name, function, kind, bytes)                             \
	HOOK(name)                                                               \
	{                                                                        \
		if (block_is_due(bytes))                                         \
			return allocate_sampled(a, b, c, function, kind, bytes); \
		return PASS_ON(function);                                        \
	}

ALLOCATING_HOOK(PYTHON_MALLOC, FUNCTION_MALLOC, HEAP_ALLOC_PYTHON, a)
ALLOCATING_HOOK(PYTHON_CALLOC, FUNCTION_CALLOC, HEAP_ALLOC_PYTHON, product(a, b))
ALLOCATING_HOOK(NEW_NOTHROW, FUNCTION_NEW_NOTHROW, HEAP_ALLOC, a)
ALLOCATING_HOOK(NEW_ARRAY_NOTHROW, FUNCTION_NEW_ARRAY_NOTHROW, HEAP_ALLOC, a)
ALLOCATING_HOOK(NEW_ALIGNED_NOTHROW, FUNCTION_NEW_ALIGNED_NOTHROW, HEAP_ALLOC, a)
ALLOCATING_HOOK(NEW_ARRAY_ALIGNED_NOTHROW, FUNCTION_NEW_ARRAY_ALIGNED_NOTHROW, HEAP_ALLOC, a)

/* A sample comes from the twin that does not throw; if that fails, the real one may. */
#define THROWING_HOOK(name, ...)                                                                   \
	HOOK(name)                                                                                 \
	{                                                                                          \
		void *block = block_is_due(a)                                                      \
				      ? allocate_sampled(a, __VA_ARGS__,                           \
							 FUNCTION_##name##_NOTHROW, HEAP_ALLOC, a) \
				      : NULL;                                                      \
                                                                                                   \
		return block ? block : PASS_ON(FUNCTION_##name);                                   \
	}
/* Stands for std::nothrow, which nobody looks at. */
#define TAG ((uint64_t)&agent)

THROWING_HOOK(NEW, TAG, 0)
THROWING_HOOK(NEW_ARRAY, TAG, 0)
THROWING_HOOK(NEW_ALIGNED, b, TAG)
THROWING_HOOK(NEW_ARRAY_ALIGNED, b, TAG)

SLOW_PATH void *align_sampled(uint64_t a, uint64_t b, uint64_t c, enum agent_function function)
{
	struct heap_sample sample;
	bool picked = sample_pick(meter_among(LASTING.block_meters),
				  (struct request){ HEAP_ALLOC, MOMENT_CALL, .bytes = c }, &sample);
	void *error = REAL(hooked_function, function)(a, b, c, 0);

	if (picked && (int)(uint64_t)error == 0)
		sample_keep(&sample, *(void **)a);
	return error;
}

ALWAYS_INLINE void *reallocate(uint64_t block, uint64_t bytes, enum agent_function function,
			       enum heap_entry_kind kind)
{
	if (may_be_tracked(block))
		sample_end(block);
	if (block_is_due(bytes))
		return allocate_sampled(block, bytes, 0, function, kind, bytes);
	return REAL(hooked_function, function)(block, bytes, 0, 0);
}

/* `which` is empty or SECOND_. */
#define MALLOC_HOOKS(which)                                                                   \
	ALLOCATING_HOOK(which##MALLOC, FUNCTION_##which##MALLOC, HEAP_ALLOC, a)               \
	ALLOCATING_HOOK(which##CALLOC, FUNCTION_##which##CALLOC, HEAP_ALLOC, product(a, b))   \
	ALLOCATING_HOOK(which##ALIGNED_ALLOC, FUNCTION_##which##ALIGNED_ALLOC, HEAP_ALLOC, b) \
	ALLOCATING_HOOK(which##MEMALIGN, FUNCTION_##which##MEMALIGN, HEAP_ALLOC, b)           \
	ALLOCATING_HOOK(which##VALLOC, FUNCTION_##which##VALLOC, HEAP_ALLOC, a)               \
	ALLOCATING_HOOK(which##PVALLOC, FUNCTION_##which##PVALLOC, HEAP_ALLOC, a)             \
	HOOK(which##POSIX_MEMALIGN)                                                           \
	{                                                                                     \
		if (block_is_due(c))                                                          \
			return align_sampled(a, b, c, FUNCTION_##which##POSIX_MEMALIGN);      \
		return PASS_ON(FUNCTION_##which##POSIX_MEMALIGN);                             \
	}                                                                                     \
	HOOK(which##REALLOC)                                                                  \
	{                                                                                     \
		return reallocate(a, b, FUNCTION_##which##REALLOC, HEAP_ALLOC);               \
	}

MALLOC_HOOKS()
MALLOC_HOOKS(SECOND_)

/* The blocks of strdup and its like count here. Those of calloc have been counted already. */
HOOK(MUSL_MALLOC)
{
	if (is_within(LASTING.musl_calloc, (uint64_t)__builtin_return_address(0)))
		return PASS_ON(FUNCTION_MALLOC);
	return hook_MALLOC(a, b, c, d);
}

HOOK(PYTHON_REALLOC)
{
	STORE(LASTING.last_reallocated, (void *)a);
	return reallocate(a, b, FUNCTION_REALLOC, HEAP_ALLOC_PYTHON);
}

#define X(name, symbol)                                                   \
	HOOK(name)                                                        \
	{                                                                 \
		if (may_be_tracked(a))                                    \
			return free_tracked(a, b, c, FUNCTION_##name, a); \
		return PASS_ON(FUNCTION_##name);                          \
	}
AGENT_FREE_FUNCTIONS(X)
AGENT_SECOND_FREE_FUNCTIONS(X)
#undef X

/* A thread's stack lies just below its descriptor, and the first thread's above all else. */
static bool is_on_own_stack(uint64_t address)
{
	uint64_t sp = machine_stack_pointer(), descriptor = stack_thread().pthread;

	return address >= sp && (descriptor < sp || address < descriptor);
}

SLOW_PATH void *copy_sampled(uint64_t a, uint64_t b, uint64_t c, uint64_t d,
			     enum agent_function function, uint64_t caller)
{
	bool moves_stack = !is_within(LASTING.interpreter.code, caller) &&
			   (is_on_own_stack(a) || is_on_own_stack(b));
	enum moment moment = moves_stack ? MOMENT_STACK_COPY : MOMENT_CALL;
	struct heap_sample sample;

	if (sample_pick(meter_among(LASTING.copy_meters),
			(struct request){ HEAP_COPY, moment, .bytes = c }, &sample))
		sample_keep(&sample, (void *)a);
	return PASS_ON(function);
}

#define X(name, symbol)                                                             \
	HOOK(name)                                                                  \
	{                                                                           \
		if (meter_is_due(meter_among(LASTING.copy_meters), c))              \
			return copy_sampled(a, b, c, d, FUNCTION_##name,            \
					    (uint64_t)__builtin_return_address(0)); \
		return PASS_ON(FUNCTION_##name);                                    \
	}
AGENT_COPY_FUNCTIONS(X)
#undef X
