// Each way in which native code allocates, for allocations.py.
#include <cstdlib>
#include <dlfcn.h>
#include <malloc.h>
#include <new>

static void *blocks[1 << 16];
static size_t count;

static void *by_posix_memalign(size_t bytes)
{
	void *block;

	return posix_memalign(&block, 64, bytes) == 0 ? block : nullptr;
}

#define WAY(name, take, give)                                \
	extern "C" void take_##name(size_t bytes, size_t wanted) \
	{                                                    \
		for (count = 0; count < wanted; count++)     \
			blocks[count] = take;                \
	}                                                    \
	extern "C" void release_##name()                     \
	{                                                    \
		while (count) {                              \
			void *block = blocks[--count];       \
			give;                                \
		}                                            \
	}

WAY(malloc, malloc(bytes), free(block))
WAY(calloc, calloc(bytes / 8, 8), free(block))
WAY(realloc, realloc(count ? nullptr : malloc(1), bytes), free(block))
WAY(memalign, memalign(64, bytes), free(block))
WAY(aligned_alloc, aligned_alloc(8, bytes), free(block))
WAY(posix_memalign, by_posix_memalign(bytes), free(block))
WAY(new, operator new(bytes), operator delete(block, 3000))
WAY(new_array, new char[bytes], delete[] static_cast<char *>(block))
WAY(new_nothrow, operator new(bytes, std::nothrow), operator delete(block))
WAY(new_aligned, operator new(bytes, std::align_val_t(8)), operator delete(block, std::align_val_t(8)))

extern "C" int failed_new_throws()
{
	volatile size_t bytes = size_t(1) << 60;

	try {
		blocks[0] = operator new(bytes);
	} catch (const std::bad_alloc &) {
		return 1;
	}
	return 0;
}

// Only this library's own search path leads there.
extern "C" int opens_its_neighbour()
{
	return dlopen("libneighbour.so", RTLD_NOW) != nullptr;
}
