#include "cli/view/code_open.h"

#include "cli/query/host.h"
#include "common/base/io.h"
#include "common/base/symlinks.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NO_GROUP 65534

/* What to go back to after opening a file as another user. */
struct disguise {
	bool worn;
	int group_count;
	gid_t groups[HOST_GROUPS_MAX];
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

/* A service's groups are often set by its unit, and are in no database. */
static void find_groups(const struct code_request *request, struct host_user *user)
{
	if (request->process_dir >= 0 && host_process_user(request->process_dir, user) &&
	    user->uid == request->reader)
		return;
	const struct passwd *entry = getpwuid(request->reader);

	user->uid = request->reader;
	user->gid = entry ? entry->pw_gid : NO_GROUP;
	user->group_count = HOST_GROUPS_MAX;
	if (!entry || getgrouplist(entry->pw_name, user->gid, user->groups, &user->group_count) < 0)
		user->group_count = 0;
}

/* A file system uid other than 0 also turns off root's right to read everything. */
static bool disguise_wear(struct disguise *disguise, const struct code_request *request,
			  struct error *err)
{
	struct host_user user;

	if (geteuid() != 0 || request->reader == 0)
		return true;
	find_groups(request, &user);
	disguise->group_count = getgroups(HOST_GROUPS_MAX, disguise->groups);
	if (disguise->group_count < 0 || setgroups((size_t)user.group_count, user.groups) < 0)
		return fail_errno(err, "taking on the groups of uid %u", user.uid);
	disguise->worn = true;
	setfsgid(user.gid);
	setfsuid(user.uid);
	// These calls report no failure; each gives the value that was in force.
	if ((gid_t)setfsgid(user.gid) != user.gid || (uid_t)setfsuid(user.uid) != user.uid)
		return fail(err, ERR_DENIED, "cannot read as uid %u", user.uid);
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

bool code_open(const struct code_request *request, int *out_fd, int64_t *out_linked_ns,
	       struct error *err)
{
	AUTO(fd_release)
	int root = request->process_dir < 0
			   ? -1
			   : openat(request->process_dir, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(disguise_drop) struct disguise disguise = { 0 };
	AUTO(fd_release) int found = -1;
	char again[32];

	if (!disguise_wear(&disguise, request, err) || !find(request, root, &found, err))
		return false;
	if (!io_is_plain_file(found))
		return fail(err, ERR_INVALID, "it is empty or not a regular file");
	if (root < 0)
		root = open("/", O_PATH | O_CLOEXEC);
	*out_linked_ns = symlinks_newest_ns(root, request->path);
	snprintf(again, sizeof(again), "/proc/self/fd/%d", found);
	*out_fd = open(again, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return *out_fd >= 0 || fail_as_errno(err, request->reader);
}
