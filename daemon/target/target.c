#include "daemon/target/target.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/remote/remote.h"
#include "daemon/sys/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

bool target_init(struct target *target, pid_t pid, struct error *err)
{
	AUTO(fd_release) int dir = -1;
	struct proc_stat stat;

	if (!procfs_open(pid, &dir, NULL) || !procfs_stat(dir, &stat, NULL))
		return fail(err, ERR_NOT_FOUND, "has exited");
	*target = (struct target){ pid, stat.parent_pid, stat.start_ticks, fd_take(&dir),
				   .mem_fd = -1 };
	return true;
}

bool target_init_added(struct target *target, const struct control_add *add, struct error *err)
{
	if (!target_init(target, add->pid, err))
		return false;
	if (target->start_ticks == add->start_ticks)
		return true;
	target_deinit(target);
	return fail(err, ERR_NOT_FOUND, "is not the process that was asked for, which has exited");
}

void target_deinit(struct target *target)
{
	target_close_image(target);
	fd_release(&target->dir);
}

struct ancestors target_ancestors_below(pid_t pid, const struct ancestors *those)
{
	struct ancestors ancestors = { { pid } };

	memcpy(ancestors.pids + 1, those->pids, sizeof(those->pids) - sizeof(*those->pids));
	return ancestors;
}

/* Goes on from the last ancestor that is known. A shell among them will be in no chunk. */
static void complete_ancestors(struct target *target)
{
	int32_t *pids = target->ancestors.pids;
	struct proc_stat stat;

	pids[0] = pids[0] ?: target->parent_pid;
	for (size_t i = 1; i < ARRAY_LEN(target->ancestors.pids) && pids[i - 1] > 1; i++)
		if (!pids[i] && procfs_stat_of(pids[i - 1], &stat))
			pids[i] = stat.parent_pid;
}

bool target_check_owner(const struct target *target, const struct proc_status *status,
			uid_t only_uid, uid_t *out_uid, struct error *err)
{
	*out_uid = procfs_owner(target->dir, status);
	if (only_uid != ANY_UID && *out_uid != only_uid)
		return fail(err, ERR_DENIED, "is not yours, or holds more privilege than you do");
	return true;
}

static bool has_memory(int dir, struct proc_status *out_status)
{
	return procfs_status(dir, out_status, NULL) && out_status->rss_bytes;
}

int target_open_live_dir(const struct target *target, struct proc_status *out_status)
{
	if (has_memory(target->dir, out_status))
		return fcntl(target->dir, F_DUPFD_CLOEXEC, 0);
	AUTO(fd_release) int dir = procfs_open_living(target->dir);

	return has_memory(dir, out_status) ? fd_take(&dir) : -1;
}

static bool leads_elsewhere(int dir, const char *name, const char *our_path)
{
	struct stat theirs, ours;

	return fstatat(dir, name, &theirs, 0) < 0 || stat(our_path, &ours) < 0 ||
	       theirs.st_ino != ours.st_ino || theirs.st_dev != ours.st_dev;
}

static bool runs_same_program(int dir, pid_t other)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", other);
	return !leads_elsewhere(dir, "exe", path);
}

/* A parent that runs another program has only adopted the fork. */
static uint64_t origin_start_ticks(const struct target *target, int dir)
{
	uint64_t ticks = target->start_ticks;
	struct proc_stat stat = { 0 };

	if (procfs_stat(target->dir, &stat, NULL))
		while (stat.is_fresh_fork && runs_same_program(dir, stat.parent_pid) &&
		       procfs_stat_of(stat.parent_pid, &stat) && stat.start_ticks <= ticks)
			ticks = stat.start_ticks;
	return ticks;
}

static void announce_image(struct target *target, int dir, const struct proc_status *status,
			   uint32_t forked_from)
{
	struct record_open record = {
		.header = { .type = RECORD_OPEN, .image = target->image },
		.start_ns = procfs_start_ns(target->start_ticks),
		.forked_from = forked_from,
		.uid = status->uids[0],
		.pid = target->pid,
		.parent_pid = target->parent_pid,
		.inner_pid = status->inner_pid,
		.own_root = leads_elsewhere(dir, "root", "/"),
	};

	if (!forked_from) {
		record.loaded_after_ns = procfs_start_ns(origin_start_ticks(target, dir));
		complete_ancestors(target);
		record.ancestors = target->ancestors;
	}
	procfs_command(dir, record.command, sizeof(record.command));
	procfs_link(dir, "cwd", record.directory, sizeof(record.directory));
	procfs_link(dir, "exe", record.executable, sizeof(record.executable));
	link_write(target->link, &record.header, sizeof(record));
}

static bool fail_to_read(uid_t owner, struct error *err)
{
	int why = errno;
	const char *lacking = why == EACCES ? kernel_lacks_to_read(owner) : NULL;

	if (lacking)
		return fail(err, ERR_DENIED,
			    "runs as uid %u, and profd needs the capability %s to read it", owner,
			    lacking);
	if (why == EACCES && kernel_yama_forbids())
		return fail(err, ERR_DENIED, "cannot be read, as Yama's ptrace_scope is %ld",
			    kernel_yama_scope());
	errno = why;
	return fail_errno(err, "does not let its memory be read");
}

static bool is_fresh_fork(int dir)
{
	struct proc_stat stat;

	return procfs_stat(dir, &stat, NULL) && stat.is_fresh_fork;
}

bool target_open_image(struct target *target, struct peers *peers, struct link *link,
		       uint32_t forked_from, struct error *err)
{
	int64_t now_ns = clock_monotonic_ns();
	struct proc_status status;
	AUTO(fd_release) int dir = target_open_live_dir(target, &status);

	if (dir < 0)
		return fail(err, ERR_NOT_FOUND, "it is exiting");
	AUTO(fd_release) int mem = openat(dir, "mem", O_RDONLY | O_CLOEXEC);
	AUTO(fd_release) int maps = mem < 0 ? -1 : openat(dir, "maps", O_RDONLY | O_CLOEXEC);

	if (maps < 0)
		return fail_to_read(link->uid, err);
	// It may have exec'd something privileged between the check of its owner and the opening.
	if (!procfs_status(dir, &status, err) || !remote_file_alive(mem) ||
	    (link->uid && procfs_owner(dir, &status) != link->uid) ||
	    (forked_from && !is_fresh_fork(dir)))
		return fail(err, ERR_NOT_FOUND, "it is changing");
	if (faccessat(dir, "schedstat", F_OK, 0) < 0 && faccessat(dir, "stat", F_OK, 0) == 0)
		return fail(err, ERR_UNSUPPORTED,
			    "cannot be timed: this kernel has no /proc/PID/schedstat");

	target->image = ++peers->last_image;
	target->opened_ns = now_ns;
	target->link = link;
	target->uid = link->uid;

	target->in_pid_namespace = leads_elsewhere(dir, "ns/pid", "/proc/self/ns/pid");
	link_send(link, (struct to_reader){ LINK_IMAGE, .image = target->image },
		  (int[]){ mem, maps }, 2);
	announce_image(target, dir, &status, forked_from);
	link_wake(link, now_ns);
	target->mem_fd = fd_take(&mem);
	return true;
}

void target_close_image(struct target *target)
{
	struct record_close record = { { .type = RECORD_CLOSE, .image = target->image },
				       clock_wall_ns() };

	if (!target->image)
		return;
	link_write(target->link, &record.header, sizeof(record));
	fd_release(&target->mem_fd);
	target->image = 0;
}

bool target_is_unchanged(const struct target *target, uid_t only_uid)
{
	struct proc_status status;
	uid_t uid;

	return procfs_status(target->dir, &status, NULL) &&
	       target_check_owner(target, &status, only_uid, &uid, NULL) && uid == target->uid &&
	       remote_file_alive(target->mem_fd);
}

bool target_keeps_user(const struct target *target, pid_t tid)
{
	struct stat memory;
	char path[32];

	// This file belongs to the thread's effective user, or to root once it is not dumpable.
	snprintf(path, sizeof(path), "task/%d/mem", tid);
	return !target->uid ||
	       (fstatat(target->dir, path, &memory, 0) == 0 && memory.st_uid == target->uid);
}

bool target_borrows_memory(const struct target *target)
{
	return syscall(SYS_kcmp, target->pid, target->parent_pid, KCMP_VM, 0, 0) == 0;
}

bool target_has_ended(const struct target *target, int *out_wait_status)
{
	struct proc_stat stat;
	bool readable = procfs_stat(target->dir, &stat, NULL);

	*out_wait_status = readable ? stat.exit_status : -1;
	return !readable || (strchr("ZX", stat.state) && stat.threads <= 1);
}

static bool describe_tracer(const struct target *target, bool counts_ours, char *out,
			    size_t out_bytes)
{
	struct proc_status status;
	struct proc_stat tracer;

	if (!procfs_status(target->dir, &status, NULL) || !status.tracer_pid ||
	    !procfs_stat_of(status.tracer_pid, &tracer))
		return false;
	snprintf(out, out_bytes, "traced by %s (pid %d)", tracer.name, status.tracer_pid);
	return counts_ours || !(text_equal(tracer.name, "profd-tracer") ||
				text_equal(tracer.name, "profd-inspector"));
}

bool target_describe_tracer(const struct target *target, char *out, size_t out_bytes)
{
	return describe_tracer(target, true, out, out_bytes);
}

bool target_describe_other_tracer(const struct target *target, char *out, size_t out_bytes)
{
	return describe_tracer(target, false, out, out_bytes);
}
