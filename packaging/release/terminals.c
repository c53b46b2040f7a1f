/* Leads curses to descriptions of the common terminals. It tries the host's for any other. */
#include "packaging/release/bundle.h"

#include <curses.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __real_setupterm(const char *name, int fd, int *status);
int __wrap_setupterm(const char *name, int fd, int *status);
SCREEN *__real_newterm(const char *name, FILE *out, FILE *in);
SCREEN *__wrap_newterm(const char *name, FILE *out, FILE *in);

int __wrap_setupterm(const char *name, int fd, int *status)
{
	struct bundle_setting setting = bundle_set("TERMINFO_DIRS", "terminfo");
	int result = __real_setupterm(name, fd, status);

	bundle_unset(setting);
	return result;
}

SCREEN *__wrap_newterm(const char *name, FILE *out, FILE *in)
{
	struct bundle_setting setting = bundle_set("TERMINFO_DIRS", "terminfo");
	SCREEN *screen = __real_newterm(name, out, in);

	bundle_unset(setting);
	return screen;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
