/*
 * The hooks. Each ends in a tail call unless it takes a sample, so that the real function sees the
 * real caller, and so that no exception or unwinder meets a frame of the agent's.
 */
#pragma once

#include "daemon/heap/agent/sample.h"

/* Arguments and results all travel in general registers, so one type serves for most. */
typedef void *(*hooked_function)(uint64_t a, uint64_t b, uint64_t c, uint64_t d);

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration
#define HOOK(name) void *hook_##name(uint64_t a, uint64_t b, uint64_t c, uint64_t d)
#define PASS_ON(function) REAL(hooked_function, function)(a, b, c, d)

#define X(id, name) HOOK(id);
AGENT_ALLOCATOR_FUNCTIONS(X)
AGENT_COPY_FUNCTIONS(X)
#undef X
/* These lie together, so that a later agent can tell which allocator a hook of this one calls. */
#define X(id, name) __attribute__((section(".second"))) HOOK(id);
AGENT_SECOND_FUNCTIONS(X)
#undef X
HOOK(PYTHON_MALLOC);
HOOK(PYTHON_CALLOC);
HOOK(PYTHON_REALLOC);
HOOK(SMALL_MALLOC);
HOOK(SMALL_CALLOC);
HOOK(SMALL_REALLOC);
HOOK(MUSL_MALLOC);
HOOK(OBJECT_MALLOC);
HOOK(OBJECT_CALLOC);
HOOK(OBJECT_REALLOC);
HOOK(OBJECT_FREE);
HOOK(BUFFER_MALLOC);
HOOK(BUFFER_CALLOC);
HOOK(BUFFER_REALLOC);
HOOK(BUFFER_FREE);
HOOK(CXA_FINALIZE);
HOOK(EXIT);

#define WIDE_ARGUMENTS uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f
typedef void *(*wide_function)(WIDE_ARGUMENTS);

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration
#define WIDE_HOOK(name) void *hook_##name(WIDE_ARGUMENTS)
#define PASS_ON_WIDE(function) REAL(wide_function, function)(a, b, c, d, e, f)

WIDE_HOOK(MMAP);
WIDE_HOOK(MMAP64);
WIDE_HOOK(MUNMAP);
WIDE_HOOK(MREMAP);
WIDE_HOOK(PYTHON_MMAP);
WIDE_HOOK(PYTHON_MMAP64);
WIDE_HOOK(PYTHON_MUNMAP);

/* A product that overflows makes the real call fail, which leaves no sample. */
ALWAYS_INLINE uint64_t product(uint64_t count, uint64_t bytes)
{
	return count * bytes;
}

/* The slow paths that hooks of several kinds share; `function` is the real one. */
void *allocate_sampled(uint64_t a, uint64_t b, uint64_t c, enum agent_function function,
		       enum heap_entry_kind kind, uint64_t bytes);
void *free_tracked(uint64_t a, uint64_t b, uint64_t c, enum agent_function function,
		   uint64_t block);
