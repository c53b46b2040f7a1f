/* Each way in which native code allocates under musl, for allocations.py. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static void *blocks[1 << 16];
static size_t count;

static void *by_posix_memalign(size_t bytes)
{
	void *block;

	return posix_memalign(&block, 64, bytes) == 0 ? block : NULL;
}

static void *by_strdup(size_t bytes)
{
	static char text[1 << 16];

	return strdup(memset(text, 'x', bytes - 1));
}

#define WAY(name, take)                                  \
	void take_##name(size_t bytes, size_t wanted)    \
	{                                                \
		for (count = 0; count < wanted; count++) \
			blocks[count] = take;            \
	}                                                \
	void release_##name(void)                        \
	{                                                \
		while (count)                            \
			free(blocks[--count]);           \
	}

WAY(malloc, malloc(bytes))
WAY(calloc, calloc(bytes / 8, 8))
WAY(realloc, realloc(count ? NULL : malloc(1), bytes))
WAY(reallocarray, reallocarray(NULL, bytes / 8, 8))
WAY(memalign, memalign(64, bytes))
WAY(aligned_alloc, aligned_alloc(8, bytes))
WAY(posix_memalign, by_posix_memalign(bytes))
WAY(strdup, by_strdup(bytes))
