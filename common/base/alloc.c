#include "common/base/alloc.h"

#include <stdio.h>
#include <string.h>

__attribute__((weak)) void alloc_exhausted(void)
{
	fputs("profd: out of memory\n", stderr);
	abort();
}

static void *or_end(void *memory)
{
	if (!memory)
		alloc_exhausted();
	return memory;
}

void *xmalloc(size_t size)
{
	return or_end(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
	return or_end(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return or_end(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return or_end(strdup(text));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;

	return or_end(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);

	va_end(args);
	return text;
}
