#include "daemon/sys/procfs.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* The list of groups is the only part that grows: up to 65,536 of them. */
#define STATUS_MAX_BYTES ((size_t)1 << 20)
#define CHILDREN_MAX_BYTES ((size_t)1 << 20)

bool procfs_open(pid_t pid, int *out_dir, struct error *err)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return fail_errno(err, "opening %s", path);
	*out_dir = dir;
	return true;
}

static bool reread(int fd, char *text, size_t text_bytes)
{
	ssize_t got = pread(fd, text, text_bytes - 1, 0);

	if (got == 0)
		errno = ESRCH;
	if (got > 0)
		text[got] = '\0';
	return got > 0;
}

bool procfs_stat_of(pid_t id, struct proc_stat *out)
{
	AUTO(fd_release) int dir = -1;

	return procfs_open(id, &dir, NULL) && procfs_stat(dir, out, NULL);
}

bool procfs_status_of(pid_t id, struct proc_status *out)
{
	AUTO(fd_release) int dir = -1;

	return procfs_open(id, &dir, NULL) && procfs_status(dir, out, NULL);
}

bool procfs_reread_schedstat(int fd, struct proc_schedstat *out)
{
	char text[96], *at = text;

	if (!reread(fd, text, sizeof(text)))
		return false;
	out->cpu_ns = strtoll(at, &at, 10);
	out->queued_ns = strtoll(at, &at, 10);
	out->slices = strtoull(at, &at, 10);
	return true;
}

bool procfs_reread_syscall(int fd, struct proc_syscall *out)
{
	char text[192], *at = text;

	if (!reread(fd, text, sizeof(text)) || text_starts_with(text, "running"))
		return false;
	*out = (struct proc_syscall){ .call = strtoll(at, &at, 10) };
	for (size_t i = 0; out->call >= 0 && i < ARRAY_LEN(out->arguments); i++)
		out->arguments[i] = strtoull(at, &at, 16);
	out->sp = strtoull(at, &at, 16);
	out->pc = strtoull(at, &at, 16);
	return true;
}

bool procfs_stat(int dir, struct proc_stat *out, struct error *err)
{
	AUTO(fd_release) int fd = openat(dir, "stat", O_RDONLY | O_CLOEXEC);

	return (fd >= 0 && procfs_reread_stat(fd, out)) || fail_errno(err, "reading its stat");
}

/* What follows "\nKey:", or an empty string. The kernel escapes newlines in the process's name. */
static const char *status_value(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? at + strlen(key) : "";
}

static uint64_t status_number(const char *text, const char *key, int base)
{
	return strtoull(status_value(text, key), NULL, base);
}

static void status_ids(const char *text, const char *key, unsigned *out)
{
	char *at = (char *)status_value(text, key);

	for (size_t i = 0; i < 4; i++)
		out[i] = (unsigned)strtoul(at, &at, 10);
}

bool procfs_status(int dir, struct proc_status *out, struct error *err)
{
	AUTO(buffer_deinit) struct buffer file = { 0 };

	if (!io_read_file(dir, "status", STATUS_MAX_BYTES, &file, err))
		return false;
	const char *text = file.data;

	*out = (struct proc_status){
		.tgid = (pid_t)status_number(text, "\nTgid:", 10),
		.tracer_pid = (pid_t)status_number(text, "\nTracerPid:", 10),
		.inner_pid = (pid_t)status_number(text, "\nPid:", 10),
		.permitted_capabilities = status_number(text, "\nCapPrm:", 16),
		.ignored_signals = status_number(text, "\nSigIgn:", 16),
		.caught_signals = status_number(text, "\nSigCgt:", 16),
		.blocked_signals = status_number(text, "\nSigBlk:", 16),
		.pending_signals =
			status_number(text, "\nSigPnd:", 16) | status_number(text, "\nShdPnd:", 16),
		.has_seccomp = status_number(text, "\nSeccomp:", 10) != 0,
		.has_shadow_stack = strstr(text, "\nx86_Thread_features:\tshstk") != NULL,
		.rss_bytes = status_number(text, "\nVmRSS:", 10) * 1024,
		.max_rss_bytes = status_number(text, "\nVmHWM:", 10) * 1024,
		.anonymous_bytes = status_number(text, "\nRssAnon:", 10) * 1024,
		.swap_bytes = status_number(text, "\nVmSwap:", 10) * 1024,
		.switches = status_number(text, "\nvoluntary_ctxt_switches:", 10) +
			    status_number(text, "\nnonvoluntary_ctxt_switches:", 10),
	};
	status_ids(text, "\nUid:", out->uids);
	status_ids(text, "\nGid:", out->gids);
	for (char *at = (char *)status_value(text, "\nNSpid:"); *at == '\t';)
		out->inner_pid = (pid_t)strtol(at + 1, &at, 10);
	return true;
}

void procfs_command(int dir, char *out, size_t out_bytes)
{
	AUTO(fd_release) int fd = openat(dir, "cmdline", O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, out, out_bytes - 1);
	size_t len = (size_t)MAX(got, 0);

	while (len && (out[len - 1] == '\0' || out[len - 1] == ' '))
		len--;
	for (size_t i = 0; i < len; i++)
		if (out[i] == '\0')
			out[i] = ' ';
	out[len] = '\0';
}

void procfs_link(int dir, const char *name, char *out, size_t out_bytes)
{
	ssize_t len = readlinkat(dir, name, out, out_bytes - 1);

	out[MAX(len, 0)] = '\0';
}

bool procfs_list(int dir, const char *path, pid_vec *out, struct error *err)
{
	AUTO(fd_release) int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		return fail_errno(err, "listing %s", path);
	fd_take(&fd);
	for (struct dirent *entry; (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			vec_push(out, pid);
	}
	closedir(folder);
	return true;
}

/* Inside a user namespace, whoever made it has every capability, and anyone else has no say. */
static bool has_more_than_its_user(int dir, const struct proc_status *status)
{
	AUTO(fd_release) int namespace = openat(dir, "ns/user", O_RDONLY | O_CLOEXEC);
	struct stat theirs, ours;
	uid_t maker;

	if (namespace < 0 || fstat(namespace, &theirs) < 0 ||
	    stat("/proc/self/ns/user", &ours) < 0 || theirs.st_ino == ours.st_ino)
		return status->permitted_capabilities != 0;
	return ioctl(namespace, NS_GET_OWNER_UID, &maker) < 0 || maker != status->uids[0];
}

uid_t procfs_owner(int dir, const struct proc_status *status)
{
	struct stat memory;

	for (size_t i = 1; i < ARRAY_LEN(status->uids); i++)
		if (status->uids[i] != status->uids[0] || status->gids[i] != status->gids[0])
			return 0;
	if (has_more_than_its_user(dir, status))
		return 0;
	// The kernel gives the files of a process that is not dumpable to root.
	if (fstatat(dir, "mem", &memory, 0) < 0 || memory.st_uid != status->uids[0])
		return 0;
	return status->uids[0];
}

bool procfs_list_children(int dir, pid_t tid, pid_vec *out)
{
	AUTO(buffer_deinit) struct buffer text = { 0 };
	char path[48];
	pid_t pid;

	snprintf(path, sizeof(path), "task/%d/children", tid);
	if (!io_read_file(dir, path, CHILDREN_MAX_BYTES, &text, NULL))
		return false;
	for (char *at = text.data; (pid = (pid_t)strtol(at, &at, 10)) > 0;)
		vec_push(out, pid);
	return true;
}
