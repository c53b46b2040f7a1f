#include "daemon/sys/cgroup.h"

#include "common/base/io.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define LIST_MAX_BYTES 65536
#define NUMBER_MAX_BYTES 64
/* Version 1 has no word for "no limit", and gives a number close to 2^63. */
#define LIMIT_MAX_BYTES (UINT64_C(1) << 62)

static const struct hierarchy {
	const char *prefix; /* of the path, in /proc/PID/cgroup */
	const char *mount, *used_file, *limit_file;
} hierarchies[] = {
	{ ":memory:/", "/sys/fs/cgroup/memory", "memory.usage_in_bytes", "memory.limit_in_bytes" },
	{ "0::/", "/sys/fs/cgroup", "memory.current", "memory.max" },
};

/* Returns 0 for a missing file, and for the word "max". */
static uint64_t read_number(const struct hierarchy *hierarchy, const char *cgroup, const char *name)
{
	AUTO(mem_release) char *path = xasprintf("%s/%s/%s", hierarchy->mount, cgroup, name);
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (!io_read_file(AT_FDCWD, path, NUMBER_MAX_BYTES, &text, NULL) || !text.len)
		return 0;
	return strtoull(text.data, NULL, 10);
}

/* Cuts `cgroup` short as it climbs. */
static bool climb(const struct hierarchy *hierarchy, char *cgroup, struct cgroup_memory *out)
{
	struct cgroup_memory best = { 0 };

	for (bool at_top = false; !at_top;) {
		uint64_t used_bytes = read_number(hierarchy, cgroup, hierarchy->used_file);
		uint64_t limit_bytes = read_number(hierarchy, cgroup, hierarchy->limit_file);
		char *slash = strrchr(cgroup, '/');

		limit_bytes = limit_bytes < LIMIT_MAX_BYTES ? limit_bytes : 0;
		if ((used_bytes && !best.used_bytes) ||
		    (limit_bytes && (!best.limit_bytes || limit_bytes < best.limit_bytes))) {
			best = (struct cgroup_memory){ "", used_bytes, limit_bytes };
			snprintf(best.path, sizeof(best.path), "/%s", cgroup);
		}
		at_top = !*cgroup;
		*(slash ?: cgroup) = '\0';
	}
	if (best.path[0])
		*out = best;
	return best.path[0];
}

static int open_resolved(int dir, const char *path, uint64_t flags, uint64_t resolve)
{
	struct open_how how = { .flags = flags | O_CLOEXEC, .resolve = resolve };

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

/*
 * Returns the file's text after a newline, so that each line has one on both sides. The container
 * may have mounted anything over the file, so no mount is crossed.
 */
static char *read_inside(int top, const char *name)
{
	AUTO(fd_release) int fd = open_resolved(top, name, O_RDONLY, RESOLVE_NO_XDEV);
	AUTO(buffer_deinit) struct buffer text = { 0 };

	if (fd < 0 || !io_read_to_end(fd, LIST_MAX_BYTES, &text, NULL))
		return xstrdup("");
	return xasprintf("\n%s", text.len ? text.data : "");
}

/*
 * A cgroup outside our cgroup namespace is in no mount of ours, but a container has a mount of its
 * own cgroup. Those above it stay unseen, so one without a limit says nothing.
 */
static bool ask_container(int dir, pid_t pid, const struct hierarchy *hierarchy, const char *cgroup,
			  struct cgroup_memory *out)
{
	AUTO(fd_release) int root = openat(dir, "root", O_PATH | O_CLOEXEC);
	AUTO(fd_release)
	int top = open_resolved(root, hierarchy->mount, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT);
	struct statfs system;

	if (top < 0 || fstatfs(top, &system) < 0 ||
	    (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC))
		return false;
	AUTO(mem_release) char *members = read_inside(top, "cgroup.procs");
	AUTO(mem_release) char *member = xasprintf("\n%d\n", pid);
	AUTO(mem_release) char *used = read_inside(top, hierarchy->used_file);
	AUTO(mem_release) char *limit = read_inside(top, hierarchy->limit_file);
	uint64_t limit_bytes = strtoull(limit, NULL, 10);

	if (!strstr(members, member) || !limit_bytes || limit_bytes >= LIMIT_MAX_BYTES)
		return false;
	*out = (struct cgroup_memory){ "", strtoull(used, NULL, 10), limit_bytes };
	snprintf(out->path, sizeof(out->path), "/%s", cgroup);
	return true;
}

bool cgroup_read_memory(int dir, pid_t pid, struct cgroup_memory *out)
{
	AUTO(buffer_deinit) struct buffer list = { 0 };

	if (!io_read_file(dir, "cgroup", LIST_MAX_BYTES, &list, NULL))
		return false;
	for (char *rest = list.data, *line; (line = strsep(&rest, "\n"));) {
		for (size_t i = 0; i < ARRAY_LEN(hierarchies); i++) {
			const struct hierarchy *hierarchy = &hierarchies[i];
			char *at = strstr(line, hierarchy->prefix);

			if (!at)
				continue;
			char *cgroup = at + strlen(hierarchy->prefix);

			if (cgroup - 1 != strchr(line, '/'))
				continue;
			// A path that leads upwards lies outside this cgroup namespace.
			if (text_starts_with(cgroup, "..")
				    ? ask_container(dir, pid, hierarchy, cgroup, out)
				    : climb(hierarchy, cgroup, out))
				return true;
		}
	}
	return false;
}
