#include "daemon/target/files.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/remote/remote.h"
#include "daemon/target/debugfiles.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Following map_files takes a capability; without it, go by the name, inside the target's root. */
static int find_by_name(int dir, const char *mapping)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };
	char path[PATH_MAX], executable[PATH_MAX];

	procfs_link(dir, mapping, path, sizeof(path));
	procfs_link(dir, "exe", executable, sizeof(executable));
	if (path[0] && text_equal(path, executable))
		return openat(dir, "exe", O_PATH | O_CLOEXEC);
	AUTO(fd_release) int root = openat(dir, "root", O_PATH | O_CLOEXEC);

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

static int open_mapped_file(const struct target *target, int dir, struct link_mapping mapping)
{
	struct stat file;
	char path[64];

	snprintf(path, sizeof(path), "map_files/%" PRIx64 "-%" PRIx64, mapping.start, mapping.end);
	AUTO(fd_release) int found = openat(dir, path, O_PATH | O_CLOEXEC);

	if (found < 0)
		found = find_by_name(dir, path);
	// Opening a device can do things, and after an exec the mapping is another program's.
	if (found < 0 || fstat(found, &file) < 0 || !S_ISREG(file.st_mode) ||
	    !remote_file_alive(target->mem_fd))
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", found);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Opened with CAP_SYS_ADMIN, the file would tell whoever holds it the physical addresses too. */
static int open_pagemap(int dir)
{
	static const cap_value_t admin = CAP_SYS_ADMIN;
	cap_t usual = cap_get_proc(), fewer = cap_dup(usual);
	int fd = -1;

	if (fewer && cap_set_flag(fewer, CAP_EFFECTIVE, 1, &admin, CAP_CLEAR) == 0 &&
	    cap_set_proc(fewer) == 0) {
		fd = openat(dir, "pagemap", O_RDONLY | O_CLOEXEC);
		cap_set_proc(usual);
	}
	cap_free(usual);
	cap_free(fewer);
	return fd;
}

static int open_requested(const struct target *target, struct to_tracer *request)
{
	struct proc_status status;
	AUTO(fd_release) int dir = target_open_live_dir(target, &status);
	AUTO(fd_release) int fd = -1;

	if (dir < 0)
		return -1;
	if (request->type == LINK_OPEN_FILE) {
		fd = open_mapped_file(target, dir, request->mapping);
	} else if (request->type == LINK_PAGEMAP) {
		fd = open_pagemap(dir);
	} else if (request->type == LINK_OPEN_PATH) {
		request->path[LINK_PATH_BYTES - 1] = '\0';
		fd = debugfiles_open(dir, &status, request->path);
	}
	// After an exec, the file and the rights that it was opened with are another program's.
	return remote_file_alive(target->mem_fd) &&
			       (!target->uid || procfs_owner(dir, &status) == target->uid)
		       ? fd_take(&fd)
		       : -1;
}

void files_answer(struct link *link, const struct target *target, struct to_tracer *request)
{
	AUTO(fd_release) int fd = target ? open_requested(target, request) : -1;

	link_send(link, (struct to_reader){ LINK_FILE, .image = request->image }, &fd, fd >= 0);
}
