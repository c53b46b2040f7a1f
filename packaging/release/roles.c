/*
 * Tells the daemon's roles where the libraries are. They could not always find them from their own
 * path, since pip moves a program away before it replaces it, and the daemon may be running then.
 */
#include "packaging/release/bundle.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __real_execve(const char *path, char *const arguments[], char *const environment[]);
int __wrap_execve(const char *path, char *const arguments[], char *const environment[]);

__attribute__((constructor)) static void forget_variable(void)
{
	unsetenv(BUNDLE_VARIABLE);
}

int __wrap_execve(const char *path, char *const arguments[], char *const environment[])
{
	size_t count = 0;

	if (!text_starts_with(path, "/proc/") || !text_ends_with(path, "/exe"))
		return __real_execve(path, arguments, environment);
	while (environment[count])
		count++;
	char **longer = xcalloc(count + 2, sizeof(*longer));

	longer[0] = xasprintf(BUNDLE_VARIABLE "=%s", bundle_folder());
	memcpy(longer + 1, environment, count * sizeof(*longer));
	int result = __real_execve(path, arguments, longer);

	free(longer[0]);
	free(longer);
	return result;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
