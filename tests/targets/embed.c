/*
 * A program that embeds CPython. It declares what it calls, so it builds without Python's headers.
 * With DELAY_US set, it says `ready` that long before it initialises the interpreter.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int Py_BytesMain(int argc, char **argv);

// Naming these in a program that is not position independent moves them out of the library.
extern char runtime[] __asm__("_PyRuntime");
extern char code_type[] __asm__("PyCode_Type");

int main(int argc, char **argv)
{
	const char *delay_us = getenv("DELAY_US");

	fprintf(stderr, "runtime at %p, code type at %p\n", (void *)runtime, (void *)code_type);
	if (delay_us) {
		puts("ready");
		fflush(stdout);
		usleep((useconds_t)strtoul(delay_us, NULL, 10));
	}
	return Py_BytesMain(argc, argv);
}
