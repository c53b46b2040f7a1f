/* Keeps loading a library that lacks a symbol, without the GIL. musl maps it and takes it away. */
#include <dlfcn.h>

volatile int is_over;
long reload(const char *path);

/* Returns the number of rounds, or -1 if the library was loaded after all. */
long reload(const char *path)
{
	long rounds = 0;

	for (; !is_over; rounds++) {
		if (dlopen(path, RTLD_NOW))
			return -1;
		// The agent starts in such a gap, and the next dlopen begins while it is at work.
		for (volatile long turn = 0; turn < 20000; turn++)
			;
	}
	return rounds;
}
