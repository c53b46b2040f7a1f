#include "common/container/monitor.h"

#include "common/base/io.h"
#include "common/base/procfs_stat.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define ANCESTORS_MAX 1024
#define PROC_FILE_MAX_BYTES ((size_t)1 << 20)
#define FILE_MAX_BYTES ((size_t)64 << 20)

void monitor_deinit(struct monitor *monitor)
{
	fd_release(&monitor->dir);
	buffer_deinit(&monitor->arguments);
	*monitor = MONITOR_INIT;
}

static enum monitor_kind kind_named(const char *program)
{
	if (text_equal(program, "conmon") || text_equal(program, "conmon (deleted)"))
		return MONITOR_CONMON;
	return text_starts_with(program, "containerd-shim") ? MONITOR_SHIM : MONITOR_NONE;
}

static bool read_stat(int dir, struct proc_stat *out)
{
	AUTO(fd_release) int fd = openat(dir, "stat", O_RDONLY | O_CLOEXEC);

	return fd >= 0 && procfs_reread_stat(fd, out);
}

bool monitor_find(int dir, struct monitor *out)
{
	struct proc_stat stat;
	char path[32];

	if (!read_stat(dir, &stat))
		return false;
	for (int depth = 0; stat.parent_pid > 1; depth++) {
		uint64_t child_ticks = stat.start_ticks;
		pid_t pid = stat.parent_pid;

		snprintf(path, sizeof(path), "/proc/%d", pid);
		AUTO(fd_release) int parent = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (depth == ANCESTORS_MAX || parent < 0 || !read_stat(parent, &stat) ||
		    stat.start_ticks > child_ticks)
			return false;
		if (kind_named(stat.name) == MONITOR_NONE)
			continue;
		monitor_deinit(out);
		*out = (struct monitor){ kind_named(stat.name), pid, stat.start_ticks,
					 .dir = fd_take(&parent) };
	}
	return true;
}

/* 0 if it cannot be read. */
static ino_t namespace_of(int dir, const char *path)
{
	struct stat status;

	return fstatat(dir, path, &status, 0) == 0 ? status.st_ino : 0;
}

/*
 * Anyone can give a process any name and arguments, even one that becomes root's as su does. So
 * can the root of a container that has no monitor, but that has a pid namespace of its own.
 */
static bool is_genuine(const struct monitor *monitor, const char *program)
{
	struct stat file;

	if (kind_named(text_basename(program)) != monitor->kind ||
	    namespace_of(monitor->dir, "ns/pid") != namespace_of(AT_FDCWD, "/proc/self/ns/pid"))
		return false;
	return !monitor_is_trusted(monitor) ||
	       (fstatat(monitor->dir, "exe", &file, 0) == 0 && !(file.st_mode & S_ISUID));
}

bool monitor_verify(struct monitor *monitor, struct error *err)
{
	AUTO(buffer_deinit) struct buffer status = { 0 };
	char program[PATH_MAX] = "";

	if (readlinkat(monitor->dir, "exe", program, sizeof(program) - 1) < 0)
		return fail_errno(err, "looking into process %d, the parent of a container",
				  monitor->pid);
	if (!io_read_file(monitor->dir, "status", PROC_FILE_MAX_BYTES, &status, err) ||
	    !io_read_file(monitor->dir, "cmdline", PROC_FILE_MAX_BYTES, &monitor->arguments, err))
		return false;
	const char *uids = strstr(status.data, "\nUid:");

	monitor->uid = uids ? (uid_t)strtoul(uids + strlen("\nUid:"), NULL, 10) : (uid_t)-1;
	return is_genuine(monitor, program) ||
	       fail(err, ERR_INVALID, "process %d is no container's parent", monitor->pid);
}

bool monitor_contains(const struct monitor *monitor, int dir)
{
	AUTO(fd_release) int living = procfs_open_living(dir);
	ino_t mounts = namespace_of(living, "ns/mnt");

	return !mounts || mounts != namespace_of(monitor->dir, "ns/mnt");
}

bool monitor_is_trusted(const struct monitor *monitor)
{
	return monitor->uid == 0 || monitor->uid == geteuid();
}

const char *monitor_argument(const struct monitor *monitor, const char *flag)
{
	const char *end = monitor->arguments.data + monitor->arguments.len;

	for (const char *word = monitor->arguments.data, *next; word < end; word = next) {
		next = word + strlen(word) + 1;
		if (next < end && text_equal(word, flag))
			return next;
	}
	return NULL;
}

int monitor_open(const struct monitor *monitor, const char *path, int flags)
{
	bool absolute = *path == '/';
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
				.resolve = absolute ? RESOLVE_IN_ROOT : 0 };

	// An ordinary user's path could lead to a file of root's, or to one that never answers.
	if (!monitor_is_trusted(monitor))
		return -1;
	AUTO(fd_release)
	int start = openat(monitor->dir, absolute ? "root" : "cwd", O_PATH | O_CLOEXEC);

	return (int)syscall(SYS_openat2, start, path, &how, sizeof(how));
}

bool monitor_read(const struct monitor *monitor, const char *path, struct buffer *out)
{
	AUTO(fd_release) int fd = monitor_open(monitor, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);

	return fd >= 0 && io_is_plain_file(fd) && io_read_to_end(fd, FILE_MAX_BYTES, out, NULL);
}

json_t *monitor_read_json(const struct monitor *monitor, const char *path_format, ...)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, path_format);
	AUTO(mem_release) char *path = xvasprintf(path_format, arguments);

	va_end(arguments);
	// A limit of 2^64 - 1, which means none, is too large for an integer of jansson's.
	return monitor_read(monitor, path, &text)
		       ? json_loadb(text.data, text.len, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL,
				    NULL)
		       : NULL;
}
