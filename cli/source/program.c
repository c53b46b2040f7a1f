#include "cli/source/program.h"

#include "common/base/text.h"

#include <limits.h>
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
