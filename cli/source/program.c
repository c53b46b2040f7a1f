#include "cli/source/program.h"

#include "common/base/text.h"
#include "common/proto/protocol.h"

#include <limits.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

char *program_find_profd(void)
{
	char self[PATH_MAX] = "";

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0) {
		static const char *const places[] = { "profd", "../sbin/profd", "../daemon/profd" };

		for (size_t i = 0; i < ARRAY_LEN(places); i++) {
			char *path = xasprintf("%.*s%s", (int)(text_basename(self) - self), self,
					       places[i]);

			if (access(path, X_OK) == 0)
				return path;
			free(path);
		}
	}
	return xstrdup("profd");
}

void program_launch_daemon(void)
{
	AUTO(mem_release) char *program = program_find_profd();
	char *words[] = { program, PROTOCOL_LAUNCH_FLAG, NULL };
	pid_t pid;

	if (posix_spawnp(&pid, program, NULL, NULL, words, environ) == 0)
		waitpid(pid, NULL, 0);
}
