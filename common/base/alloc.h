/* Allocation that never returns NULL. Bound every size from outside before it gets here. */
#pragma once

#include "common/base/macro.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ALLOCATOR __attribute__((returns_nonnull))

/* Ends the process when memory has run out. It aborts, unless the program defines its own. */
_Noreturn void alloc_exhausted(void);

ALLOCATOR void *xmalloc(size_t size);
ALLOCATOR void *xcalloc(size_t count, size_t size);
ALLOCATOR void *xreallocarray(void *old, size_t count, size_t size);
ALLOCATOR void *xmemdup(const void *data, size_t size);
ALLOCATOR char *xstrdup(const char *text);
ALLOCATOR PRINTF(1, 2) char *xasprintf(const char *format, ...);
ALLOCATOR PRINTF(1, 0) char *xvasprintf(const char *format, va_list args);

/* For AUTO(mem_release) on any pointer from malloc. */
static inline void mem_release(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}
