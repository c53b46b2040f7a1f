/* Loads and unloads two builds of plugin.c in turn, at the same address, without the GIL. */
#include <dlfcn.h>
#include <stdlib.h>

volatile int is_over;
long reload(const char *with_malloc, const char *with_labs);

static long call_once(const char *path, long argument)
{
	void *library = dlopen(path, RTLD_NOW);
	long result = ((long (*)(long))dlsym(library, "call"))(argument);

	dlclose(library);
	return result;
}

/* Returns the number of rounds, or -1 if a library has called the wrong function. */
long reload(const char *with_malloc, const char *with_labs)
{
	long rounds = 0;

	for (; !is_over; rounds++) {
		free((void *)call_once(with_malloc, 4096));
		if (call_once(with_labs, -5) != 5)
			return -1;
	}
	return rounds;
}
