/* A server that loads CPython as a plugin, and at a line of input unloads it and works on. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef int (*function)(const char *argument);

static void call(void *python, const char *name, const char *argument)
{
	((function)dlsym(python, name))(argument);
}

static void await_line(const char *said)
{
	puts(said);
	fflush(stdout);
	if (getchar() == EOF)
		exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	const char *library = getenv("LIBPYTHON");
	void *python = dlopen(library, RTLD_NOW);

	(void)argc, (void)argv;
	call(python, "Py_Initialize", NULL);
	await_line("ready");
	call(python, "PyRun_SimpleString", "kept = bytes(1 << 24)");
	await_line("true");
	call(python, "Py_Finalize", NULL);
	dlclose(python);
	for (;;) {
		free(malloc(1 << 24));
		await_line(dlopen(library, RTLD_NOW | RTLD_NOLOAD) ? "false" : "true");
	}
}
