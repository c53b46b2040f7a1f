#include "common/base/alloc.h"

#include <stdio.h>
#include <string.h>

static void *or_abort(void *memory)
{
	if (!memory) {
		fputs("out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return or_abort(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return or_abort(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *data, size_t size)
{
	void *copy = or_abort(malloc(MAX(size, 1)));

	return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
	return or_abort(strdup(text));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;

	return or_abort(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);

	va_end(args);
	return text;
}
