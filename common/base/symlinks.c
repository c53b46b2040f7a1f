#include "common/base/symlinks.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MOST_STEPS 256

static int open_part(int root, const char *path, size_t len)
{
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	AUTO(mem_release) char *part = xasprintf("%.*s", (int)len, path);

	return (int)syscall(SYS_openat2, root, part, &how, sizeof(how));
}

int64_t symlinks_newest_ns(int root, const char *path)
{
	AUTO(mem_release) char *way = xstrdup(path);
	int64_t newest_ns = 0;
	size_t plain = 0; /* this much of the way has no link in it */

	for (int step = 0; step < MOST_STEPS; step++) {
		size_t start = plain + strspn(way + plain, "/");
		size_t end = start + strcspn(way + start, "/");
		AUTO(fd_release) int fd = end > start ? open_part(root, way, end) : -1;
		char target[PATH_MAX] = "";
		struct stat link;

		if (fd < 0 || fstat(fd, &link) < 0)
			return newest_ns;
		plain = end;
		if (readlinkat(fd, "", target, sizeof(target) - 1) < 0)
			continue;
		int64_t made_s = CLAMP(link.st_ctim.tv_sec, 0, INT64_MAX / NS_PER_S - 1);

		newest_ns = MAX(newest_ns, made_s * NS_PER_S + link.st_ctim.tv_nsec);
		plain = target[0] == '/' ? 0 : start;
		AUTO(mem_release) char *before = way;

		way = xasprintf("%.*s%s%s", (int)plain, before, target, before + end);
	}
	return INT64_MAX;
}
