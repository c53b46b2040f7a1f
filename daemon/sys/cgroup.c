#include "daemon/sys/cgroup.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define LIST_MAX_BYTES 65536
/* Version 1 has no word for "no limit", and gives a number close to 2^63. */
#define LIMIT_MAX_BYTES (UINT64_C(1) << 62)

/* One cgroup on the way from a process's own to the top. */
struct level {
	int dir;
	const char *path; /* without its first slash */
	bool is_v1;
	bool hides_ancestors;
};

struct visitor {
	const char *controller;
	void (*visit)(const struct level *level, void *out);
	void *out;
};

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

/* Returns 0 for a missing file, and for the word "max". */
static uint64_t read_number(const struct level *level, const char *name)
{
	AUTO(mem_release) char *text = read_inside(level->dir, name);

	return strtoull(text, NULL, 10);
}

/* Of a file with a name and a number on each line. Returns 0 for a missing name. */
static uint64_t find_number(const char *text, const char *name)
{
	AUTO(mem_release) char *start = xasprintf("\n%s ", name);
	const char *line = strstr(text, start);

	return line ? strtoull(line + strlen(start), NULL, 10) : 0;
}

/* Cuts `cgroup` short as it climbs. */
static void climb(const char *mount, char *cgroup, bool is_v1, struct visitor visitor)
{
	for (bool at_top = false; !at_top;) {
		AUTO(mem_release) char *path = xasprintf("%s/%s", mount, cgroup);
		AUTO(fd_release) int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (dir >= 0)
			visitor.visit(&(struct level){ dir, cgroup, is_v1, false }, visitor.out);
		at_top = !*cgroup;
		*(strrchr(cgroup, '/') ?: cgroup) = '\0';
	}
}

/*
 * A cgroup outside our cgroup namespace is in no mount of ours, but a container has a mount of its
 * own cgroup. Returns that, or -1.
 */
static int open_in_container(int dir, pid_t pid, const char *mount)
{
	AUTO(fd_release) int root = openat(dir, "root", O_PATH | O_CLOEXEC);
	AUTO(fd_release)
	int top = open_resolved(root, mount, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT);
	struct statfs system;

	if (top < 0 || fstatfs(top, &system) < 0 ||
	    (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC))
		return -1;
	AUTO(mem_release) char *members = read_inside(top, "cgroup.procs");
	AUTO(mem_release) char *member = xasprintf("\n%d\n", pid);

	return strstr(members, member) ? fd_take(&top) : -1;
}

/* Visits the process's cgroup and those above it, in each hierarchy that may have the controller.
 */
static void walk(const char *list, int dir, pid_t pid, struct visitor visitor)
{
	AUTO(mem_release) char *lines = xstrdup(list);
	AUTO(mem_release) char *wanted = xasprintf(",%s,", visitor.controller);

	// A line is like "3:cpu,cpuacct:/a/b", and in version 2 like "0::/a/b".
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		AUTO(mem_release) char *controllers = xasprintf(",%s,", strsep(&line, ":") ?: "");
		bool is_v1 = !text_equal(controllers, ",,");

		if (!line || *line++ != '/' || (is_v1 && !strstr(controllers, wanted)))
			continue;
		AUTO(mem_release)
		char *mount = xasprintf("/sys/fs/cgroup/%s", is_v1 ? visitor.controller : "");

		// A path that leads upwards lies outside this cgroup namespace.
		if (!text_starts_with(line, "..")) {
			climb(mount, line, is_v1, visitor);
			continue;
		}
		AUTO(fd_release) int top = open_in_container(dir, pid, mount);

		if (top >= 0)
			visitor.visit(&(struct level){ top, line, is_v1, true }, visitor.out);
	}
}

char *cgroup_list(int dir)
{
	AUTO(buffer_deinit) struct buffer list = { 0 };

	return io_read_file(dir, "cgroup", LIST_MAX_BYTES, &list, NULL) ? buffer_take(&list) : NULL;
}

static void visit_memory(const struct level *level, void *out)
{
	struct cgroup_memory *best = out;
	uint64_t used_bytes =
		read_number(level, level->is_v1 ? "memory.usage_in_bytes" : "memory.current");
	uint64_t limit_bytes =
		read_number(level, level->is_v1 ? "memory.limit_in_bytes" : "memory.max");

	limit_bytes = limit_bytes < LIMIT_MAX_BYTES ? limit_bytes : 0;
	// Where those above it stay unseen, a cgroup without a limit says nothing.
	if ((used_bytes && !best->used_bytes && !level->hides_ancestors) ||
	    (limit_bytes && (!best->limit_bytes || limit_bytes < best->limit_bytes))) {
		*best = (struct cgroup_memory){ "", used_bytes, limit_bytes };
		snprintf(best->path, sizeof(best->path), "/%s", level->path);
	}
}

bool cgroup_read_memory(int dir, pid_t pid, struct cgroup_memory *out)
{
	AUTO(mem_release) char *list = cgroup_list(dir);
	struct cgroup_memory best = { 0 };

	if (list)
		walk(list, dir, pid, (struct visitor){ "memory", visit_memory, &best });
	if (best.path[0])
		*out = best;
	return best.path[0];
}

static void visit_quota(const struct level *level, void *out)
{
	// No quota is "-1" in version 1. Version 2 has "max" then, and the period after a space.
	AUTO(mem_release)
	char *limit = read_inside(level->dir, level->is_v1 ? "cpu.cfs_quota_us" : "cpu.max");
	char *rest;
	int64_t quota_us = strtoll(limit, &rest, 10);

	if (quota_us <= 0)
		return;
	uint64_t period_us =
		level->is_v1 ? read_number(level, "cpu.cfs_period_us") : strtoull(rest, NULL, 10);
	AUTO(mem_release) char *stat = read_inside(level->dir, "cpu.stat");
	struct cgroup_quota quota = {
		.millicores = ((uint64_t)quota_us * 1000 + period_us / 2) / MAX(period_us, 1),
		.periods = find_number(stat, "nr_periods"),
		.throttled_periods = find_number(stat, "nr_throttled"),
		.throttled_ns = level->is_v1 ? find_number(stat, "throttled_time")
					     : find_number(stat, "throttled_usec") * NS_PER_US,
	};

	snprintf(quota.path, sizeof(quota.path), "/%s", level->path);
	if (period_us && *stat)
		vec_push((cgroup_quota_vec *)out, quota);
}

void cgroup_read_quotas(const char *list, int dir, pid_t pid, cgroup_quota_vec *out)
{
	walk(list, dir, pid, (struct visitor){ "cpu", visit_quota, out });
}

struct oom_search {
	struct cgroup_memory memory;
	uint64_t kills;
	bool has_counted;
};

static void visit_oom(const struct level *level, void *out)
{
	struct oom_search *search = out;

	visit_memory(level, &search->memory);
	if (search->has_counted)
		return;
	AUTO(mem_release)
	char *events =
		read_inside(level->dir, level->is_v1 ? "memory.oom_control" : "memory.events");

	search->kills = find_number(events, "oom_kill");
	search->has_counted = *events;
}

struct cgroup_oom cgroup_read_oom(const char *list, int dir, pid_t pid)
{
	struct oom_search search = { 0 };

	walk(list, dir, pid, (struct visitor){ "memory", visit_oom, &search });
	return (struct cgroup_oom){ search.kills, search.memory.limit_bytes };
}

uint64_t cgroup_all_oom_kills(void)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };

	return io_read_file(AT_FDCWD, "/proc/vmstat", LIST_MAX_BYTES, &text, NULL) && text.len
		       ? find_number(text.data, "oom_kill")
		       : 0;
}
