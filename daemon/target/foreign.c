#include "daemon/target/foreign.h"

#include "common/base/io.h"
#include "common/base/symlinks.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

/* These calls report no failure, and say what is in force when given an invalid id. */
static bool access_files_as(uid_t uid, gid_t gid)
{
	setfsgid(gid);
	setfsuid(uid);
	return (uid_t)setfsuid((uid_t)-1) == uid && (gid_t)setfsgid((gid_t)-1) == gid;
}

static int open_within(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	AUTO(fd_release) int found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	char again[32];

	if (found < 0 || !io_is_plain_file(found))
		return -1;
	snprintf(again, sizeof(again), "/proc/self/fd/%d", found);
	return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int foreign_open(int root, const struct proc_status *status, const char *path)
{
	return foreign_open_dated(root, status, path, NULL);
}

int foreign_open_dated(int root, const struct proc_status *status, const char *path,
		       int64_t *out_linked_ns)
{
	uid_t uid = status->uids[FILESYSTEM_ID];
	int fd = -1;

	// The tracer has no use for its own groups, and the target must not gain from them. The C
	// library's setgroups would interrupt every other thread.
	if (root < 0 ||
	    (uid != geteuid() && getgroups(0, NULL) > 0 && syscall(SYS_setgroups, 0, NULL) < 0))
		return -1;
	if (access_files_as(uid, status->gids[FILESYSTEM_ID]))
		fd = open_within(root, path);
	if (fd >= 0 && out_linked_ns)
		*out_linked_ns = symlinks_newest_ns(root, path);
	if (!access_files_as(geteuid(), getegid()))
		abort();
	return fd;
}
