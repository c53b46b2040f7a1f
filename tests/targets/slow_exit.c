/* A library whose unloading says that it has begun, and then waits for a byte on a descriptor. */
#include <stdlib.h>
#include <unistd.h>

int begun_fd, go_on_fd;

__attribute__((destructor)) static void wait_to_go(void)
{
	char byte = 0;

	if (write(begun_fd, &byte, 1) != 1 || read(go_on_fd, &byte, 1) != 1)
		abort();
	free(malloc(1 << 20));
}
