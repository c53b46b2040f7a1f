#include "cli/view/code_open.h"

#include "cli/query/host.h"
#include "common/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define GROUPS_MAX 1024
#define NO_GROUP 65534

/* What to go back to after opening a file as another user. */
struct disguise {
	bool worn;
	int group_count;
	gid_t groups[GROUPS_MAX];
};

static void disguise_drop(struct disguise *disguise)
{
	if (!disguise->worn)
		return;
	setfsuid(geteuid());
	setfsgid(getegid());
	if (setgroups((size_t)disguise->group_count, disguise->groups) < 0)
		abort();
}

/* A file system uid other than 0 also turns off root's right to read everything. */
static bool disguise_wear(struct disguise *disguise, uid_t uid, struct error *err)
{
	if (geteuid() != 0 || uid == 0)
		return true;
	const struct passwd *user = getpwuid(uid);
	gid_t groups[GROUPS_MAX], gid = user ? user->pw_gid : NO_GROUP;
	int count = GROUPS_MAX;

	if (!user || getgrouplist(user->pw_name, gid, groups, &count) < 0)
		count = 0;
	disguise->group_count = getgroups(GROUPS_MAX, disguise->groups);
	if (disguise->group_count < 0 || setgroups((size_t)count, groups) < 0)
		return fail_errno(err, "taking on the groups of uid %u", uid);
	disguise->worn = true;
	setfsgid(gid);
	setfsuid(uid);
	// These calls report no failure; each gives the value that was in force.
	if ((gid_t)setfsgid(gid) != gid || (uid_t)setfsuid(uid) != uid)
		return fail(err, ERR_DENIED, "cannot read as uid %u", uid);
	return true;
}

static bool fail_as_errno(struct error *err, uid_t reader)
{
	if (errno == EACCES && geteuid() == 0)
		return fail(err, ERR_DENIED, "uid %u may not read it", reader);
	return fail(err, ERR_SYSTEM, "%s", strerror(errno));
}

/* Gives an O_PATH descriptor. `root` is the process's root folder, or -1 if that is closed. */
static bool find(const struct code_request *request, int root, int *out_fd, struct error *err)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	if (root >= 0) {
		*out_fd = (int)syscall(SYS_openat2, root, request->path, &how, sizeof(how));
		// Old kernels and strict seccomp filters lack the call.
		if (*out_fd >= 0 || (errno != ENOSYS && errno != EPERM))
			return *out_fd >= 0 || fail_as_errno(err, request->reader);
	}
	if (request->process_dir >= 0 && !host_shares_path(request->process_dir, request->path))
		return fail(err, ERR_DENIED, "it is inside a container%s",
			    geteuid() ? " that you may not enter; try sudo" : "");
	*out_fd = open(request->path, O_PATH | O_CLOEXEC);
	return *out_fd >= 0 || fail_as_errno(err, request->reader);
}

/* Files in /proc and /sys pass for regular ones, but describe the reader, or never end. */
static bool is_plain_file(int fd)
{
	struct statfs filesystem;
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
	       fstatfs(fd, &filesystem) == 0 && filesystem.f_type != PROC_SUPER_MAGIC &&
	       filesystem.f_type != SYSFS_MAGIC;
}

bool code_open(const struct code_request *request, int *out_fd, struct error *err)
{
	AUTO(fd_release)
	int root = request->process_dir < 0
			   ? -1
			   : openat(request->process_dir, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(disguise_drop) struct disguise disguise = { 0 };
	AUTO(fd_release) int found = -1;
	char again[32];

	if (!disguise_wear(&disguise, request->reader, err) || !find(request, root, &found, err))
		return false;
	if (!is_plain_file(found))
		return fail(err, ERR_INVALID, "it is empty or not a regular file");
	snprintf(again, sizeof(again), "/proc/self/fd/%d", found);
	*out_fd = open(again, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return *out_fd >= 0 || fail_as_errno(err, request->reader);
}
