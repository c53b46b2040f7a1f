#include "common/base/sudo.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_hidden_from_sudo(const char *folder)
{
	AUTO(mem_release) char *environment_mark = xasprintf("%s/../pyvenv.cfg", folder);

	if (text_equal(folder, "/usr/bin") || text_equal(folder, "/usr/local/bin"))
		return false;
	// Anywhere else, somebody who has typed the program's path needs no telling.
	return !strchr(program_invocation_name, '/') || access(environment_mark, F_OK) == 0;
}

char *sudo_advice(const char *message)
{
	const char *word = strstr(message, " sudo");

	if (!word || isalnum((unsigned char)word[strlen(" sudo")]) || geteuid() == 0)
		return NULL;
	AUTO(mem_release) char *self = realpath("/proc/self/exe", NULL);

	if (!self)
		return NULL;
	const char *program =
		text_starts_with(word, " sudo profd ") ? "profd" : text_basename(self);
	const char *folder = dirname(self);

	return is_hidden_from_sudo(folder)
		       ? xasprintf("sudo has a PATH of its own, so type: sudo %s/%s ...", folder,
				   program)
		       : NULL;
}
