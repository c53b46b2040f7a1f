/* The functions that the agent hooks or calls, and the hooks that it has for them. */
#pragma once

/* Each throwing `new` is followed by the one that does not throw. */
#define AGENT_NEW_FUNCTIONS(X)                                       \
	X(NEW, "_Znwm")                                              \
	X(NEW_NOTHROW, "_ZnwmRKSt9nothrow_t")                        \
	X(NEW_ARRAY, "_Znam")                                        \
	X(NEW_ARRAY_NOTHROW, "_ZnamRKSt9nothrow_t")                  \
	X(NEW_ALIGNED, "_ZnwmSt11align_val_t")                       \
	X(NEW_ALIGNED_NOTHROW, "_ZnwmSt11align_val_tRKSt9nothrow_t") \
	X(NEW_ARRAY_ALIGNED, "_ZnamSt11align_val_t")                 \
	X(NEW_ARRAY_ALIGNED_NOTHROW, "_ZnamSt11align_val_tRKSt9nothrow_t")

#define AGENT_FREE_FUNCTIONS(X)                                          \
	X(FREE, "free")                                                  \
	X(FREE_SIZED, "free_sized")                                      \
	X(FREE_ALIGNED_SIZED, "free_aligned_sized")                      \
	X(DELETE, "_ZdlPv")                                              \
	X(DELETE_SIZED, "_ZdlPvm")                                       \
	X(DELETE_NOTHROW, "_ZdlPvRKSt9nothrow_t")                        \
	X(DELETE_ALIGNED, "_ZdlPvSt11align_val_t")                       \
	X(DELETE_SIZED_ALIGNED, "_ZdlPvmSt11align_val_t")                \
	X(DELETE_ALIGNED_NOTHROW, "_ZdlPvSt11align_val_tRKSt9nothrow_t") \
	X(DELETE_ARRAY, "_ZdaPv")                                        \
	X(DELETE_ARRAY_SIZED, "_ZdaPvm")                                 \
	X(DELETE_ARRAY_NOTHROW, "_ZdaPvRKSt9nothrow_t")                  \
	X(DELETE_ARRAY_ALIGNED, "_ZdaPvSt11align_val_t")                 \
	X(DELETE_ARRAY_SIZED_ALIGNED, "_ZdaPvmSt11align_val_t")          \
	X(DELETE_ARRAY_ALIGNED_NOTHROW, "_ZdaPvSt11align_val_tRKSt9nothrow_t")

/* Those that must all come from the library that defines malloc. */
#define AGENT_ALLOCATOR_FUNCTIONS(X)        \
	X(MALLOC, "malloc")                 \
	X(CALLOC, "calloc")                 \
	X(REALLOC, "realloc")               \
	X(POSIX_MEMALIGN, "posix_memalign") \
	X(ALIGNED_ALLOC, "aligned_alloc")   \
	X(MEMALIGN, "memalign")             \
	X(VALLOC, "valloc")                 \
	X(PVALLOC, "pvalloc")               \
	AGENT_NEW_FUNCTIONS(X)              \
	AGENT_FREE_FUNCTIONS(X)

/*
 * The C library's allocator, where another one comes before it. A library that was loaded with
 * RTLD_DEEPBIND still calls these, and its blocks must never reach the other one's free.
 */
#define AGENT_SECOND_FREE_FUNCTIONS(X)     \
	X(SECOND_FREE, "free")             \
	X(SECOND_FREE_SIZED, "free_sized") \
	X(SECOND_FREE_ALIGNED_SIZED, "free_aligned_sized")

#define AGENT_SECOND_FUNCTIONS(X)                  \
	X(SECOND_MALLOC, "malloc")                 \
	X(SECOND_CALLOC, "calloc")                 \
	X(SECOND_REALLOC, "realloc")               \
	X(SECOND_POSIX_MEMALIGN, "posix_memalign") \
	X(SECOND_ALIGNED_ALLOC, "aligned_alloc")   \
	X(SECOND_MEMALIGN, "memalign")             \
	X(SECOND_VALLOC, "valloc")                 \
	X(SECOND_PVALLOC, "pvalloc")               \
	AGENT_SECOND_FREE_FUNCTIONS(X)

#define AGENT_COPY_FUNCTIONS(X)           \
	X(MEMCPY, "memcpy")               \
	X(MEMMOVE, "memmove")             \
	X(MEMCPY_CHECKED, "__memcpy_chk") \
	X(MEMMOVE_CHECKED, "__memmove_chk")

/* Every function that is hooked in the tables by which libraries call each other. */
#define AGENT_IMPORTED_FUNCTIONS(X)       \
	AGENT_ALLOCATOR_FUNCTIONS(X)      \
	X(MMAP, "mmap")                   \
	X(MMAP64, "mmap64")               \
	X(MUNMAP, "munmap")               \
	X(MREMAP, "mremap")               \
	X(EXIT, "_exit")                  \
	X(CXA_FINALIZE, "__cxa_finalize") \
	AGENT_COPY_FUNCTIONS(X)           \
	AGENT_SECOND_FUNCTIONS(X)

/* Indexes the real functions and, up to FUNCTION_FIRST_UNHOOKED, their hooks. */
enum agent_function {
#define X(id, name) FUNCTION_##id,
	AGENT_IMPORTED_FUNCTIONS(X)
#undef X
	FUNCTION_IMPORTED_COUNT,
	/* CPython's own allocator, and a second one where buffers have another than objects. */
	FUNCTION_OBJECT_MALLOC = FUNCTION_IMPORTED_COUNT,
	FUNCTION_OBJECT_CALLOC,
	FUNCTION_OBJECT_REALLOC,
	FUNCTION_OBJECT_FREE,
	FUNCTION_BUFFER_MALLOC,
	FUNCTION_BUFFER_CALLOC,
	FUNCTION_BUFFER_REALLOC,
	FUNCTION_BUFFER_FREE,
	/* The agent calls these for itself. Each only reads a variable. */
	FUNCTION_FIRST_UNHOOKED,
	FUNCTION_OWN_STATE = FUNCTION_FIRST_UNHOOKED,
	FUNCTION_RUNNING_STATE,
	FUNCTION_IS_FINALIZING,
	FUNCTION_PTHREAD_SELF,
	FUNCTION_CLOCK,
	FUNCTION_COUNT,
};

#define FUNCTION_ALLOCATOR_COUNT FUNCTION_MMAP

/* Hooks besides the one that each function has. */
enum agent_hook {
	/* The interpreter's own blocks are Python's, and its arenas are no blocks. */
	HOOK_PYTHON_MALLOC = FUNCTION_FIRST_UNHOOKED,
	HOOK_PYTHON_CALLOC,
	HOOK_PYTHON_REALLOC,
	HOOK_PYTHON_MMAP,
	HOOK_PYTHON_MMAP64,
	HOOK_PYTHON_MUNMAP,
	/* For pymalloc over a hooked malloc, where free needs no hook. */
	HOOK_SMALL_MALLOC,
	HOOK_SMALL_CALLOC,
	HOOK_SMALL_REALLOC,
	/* For musl's own calls. */
	HOOK_MUSL_MALLOC,
	HOOK_COUNT,
};
