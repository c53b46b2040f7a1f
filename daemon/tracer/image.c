#include "daemon/tracer/image.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/remote/remote.h"
#include "daemon/sys/kernel.h"
#include "daemon/target/debugfiles.h"
#include "daemon/tracer/heap.h"
#include "daemon/tracer/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int image_open_live_dir(const struct target *target, struct proc_status *status)
{
	pid_vec tids = { 0 };
	int dir = -1;

	if (procfs_status(target->dir, status, NULL) && status->rss_bytes)
		return fcntl(target->dir, F_DUPFD_CLOEXEC, 0);
	if (procfs_list(target->dir, "task", &tids, NULL)) {
		for (size_t i = 1; i < tids.len && dir < 0; i++) {
			if (procfs_open(tids.items[i], &dir, NULL) &&
			    !(procfs_status(dir, status, NULL) && status->tgid == target->pid &&
			      status->rss_bytes))
				fd_release(&dir);
		}
	}
	vec_deinit(&tids);
	return dir;
}

bool image_has_successor(const struct target *target)
{
	struct proc_status status;
	AUTO(fd_release) int dir = image_open_live_dir(target, &status);

	return dir >= 0;
}

static bool leads_elsewhere(int dir, const char *name, const char *our_path)
{
	struct stat theirs, ours;

	return fstatat(dir, name, &theirs, 0) < 0 || stat(our_path, &ours) < 0 ||
	       theirs.st_ino != ours.st_ino || theirs.st_dev != ours.st_dev;
}

static void announce(struct target *target, int dir, uint32_t forked_from, pid_t inner_pid)
{
	struct record_open record = {
		.header = { .type = RECORD_OPEN, .image = target->image },
		.start_ns = procfs_start_ns(target->start_ticks),
		.forked_from = forked_from,
		.pid = target->pid,
		.parent_pid = target->parent_pid,
		.inner_pid = inner_pid,
		.own_root = leads_elsewhere(dir, "root", "/"),
	};
	struct proc_status status;

	record.uid = procfs_status(dir, &status, NULL) ? status.uids[0] : target->uid;
	procfs_command(dir, record.command, sizeof(record.command));
	procfs_link(dir, "cwd", record.directory, sizeof(record.directory));
	procfs_link(dir, "exe", record.executable, sizeof(record.executable));
	link_write(target->link, &record.header, sizeof(record));
}

static bool fail_to_read(struct error *err)
{
	int why = errno;

	if (why == EACCES && kernel_yama_forbids())
		return fail(err, ERR_DENIED, "cannot be read, as Yama's ptrace_scope is %ld",
			    kernel_yama_scope());
	errno = why;
	return fail_errno(err, "does not let its memory be read");
}

bool image_open(struct recording *rec, struct target *target, uint32_t forked_from,
		struct error *err)
{
	struct proc_status status;
	AUTO(fd_release) int dir = image_open_live_dir(target, &status);

	if (dir < 0)
		return fail(err, ERR_NOT_FOUND, "it is exiting");
	AUTO(fd_release) int mem = openat(dir, "mem", O_RDONLY | O_CLOEXEC);
	AUTO(fd_release) int maps = mem < 0 ? -1 : openat(dir, "maps", O_RDONLY | O_CLOEXEC);

	if (maps < 0)
		return fail_to_read(err);
	// It may have exec'd something privileged between the check of its owner and the opening.
	if (!procfs_status(dir, &status, err) || !remote_file_alive(mem) ||
	    (target->uid && procfs_owner(dir, &status) != target->uid))
		return fail(err, ERR_NOT_FOUND, "it is changing");
	if (faccessat(dir, "schedstat", F_OK, 0) < 0 && faccessat(dir, "stat", F_OK, 0) == 0)
		return fail(err, ERR_UNSUPPORTED,
			    "cannot be timed: this kernel has no /proc/PID/schedstat");

	target->image = ++rec->last_image;
	target->awaits_verdict = !forked_from;
	target->in_pid_namespace = leads_elsewhere(dir, "ns/pid", "/proc/self/ns/pid");
	map_put(&rec->images, target->image, target);
	link_send(target->link, (struct to_reader){ LINK_IMAGE, target->image },
		  (int[]){ mem, maps }, 2);
	announce(target, dir, forked_from, status.inner_pid);
	link_wake(target->link, rec->now_ns);
	target->mem_fd = fd_take(&mem);
	return true;
}

void image_start(struct target *target)
{
	struct record_start record = { .header = { .type = RECORD_START, .image = target->image },
				       .time_ns = clock_wall_ns(),
				       .sees_faults = target->sees_faults };
	struct proc_status status;
	cpu_set_t cores;

	if (sched_getaffinity(target->pid, sizeof(cores), &cores) == 0)
		record.cores = (uint32_t)CPU_COUNT(&cores);
	link_write(target->link, &record.header, sizeof(record));
	clock_getcpuclockid(target->pid, &target->cpu_clock);
	target->statm_fd = openat(target->dir, "statm", O_RDONLY | O_CLOEXEC);
	target->kernel_peak_bytes = UINT64_MAX;
	image_record_memory(target, &status);
}

void image_close(struct recording *rec, struct target *target)
{
	struct record_close record = { .header = { .type = RECORD_CLOSE, .image = target->image },
				       .time_ns = clock_wall_ns() };

	if (!target->image)
		return;
	link_write(target->link, &record.header, sizeof(record));
	map_remove(&rec->images, target->image);
	map_deinit(&target->settled);
	fd_release(&target->mem_fd);
	fd_release(&target->statm_fd);
	target->image = 0;
	target->awaits_verdict = false;
}

void image_note_rss(struct target *target)
{
	char text[64];
	ssize_t got = pread(target->statm_fd, text, sizeof(text) - 1, 0);

	text[MAX(got, 0)] = '\0';
	const char *resident = strchr(text, ' ');
	uint64_t pages = resident ? strtoull(resident, NULL, 10) : 0;

	target->peak_rss_bytes = MAX(target->peak_rss_bytes, pages * (uint64_t)getpagesize());
}

bool image_record_memory(struct target *target, struct proc_status *out_status)
{
	AUTO(fd_release) int dir = image_open_live_dir(target, out_status);

	if (dir < 0 || !remote_file_alive(target->mem_fd))
		return false;
	struct record_memory record = {
		.header = { .type = RECORD_MEMORY, .image = target->image },
		.time_ns = clock_wall_ns(),
		.rss_bytes = out_status->rss_bytes,
		.max_rss_bytes = MAX(out_status->rss_bytes, target->peak_rss_bytes),
	};

	// The kernel's own high-water mark is exact, but says something only when it has risen.
	if (out_status->max_rss_bytes > target->kernel_peak_bytes)
		record.max_rss_bytes = MAX(record.max_rss_bytes, out_status->max_rss_bytes);
	target->kernel_peak_bytes = out_status->max_rss_bytes;
	target->peak_rss_bytes = 0;
	target->rss_bytes = record.rss_bytes;
	link_write(target->link, &record.header, sizeof(record));
	return true;
}

void image_repeat_memory(const struct target *target)
{
	struct record_memory record = { { .type = RECORD_MEMORY, .image = target->image },
					clock_wall_ns(),
					target->rss_bytes,
					target->rss_bytes };

	link_write(target->link, &record.header, sizeof(record));
}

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

static int open_mapped_file(const struct target *target, struct link_mapping mapping)
{
	struct proc_status status;
	struct stat file;
	char path[64];
	AUTO(fd_release) int dir = image_open_live_dir(target, &status);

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
static int open_pagemap(const struct target *target)
{
	static const cap_value_t admin = CAP_SYS_ADMIN;
	cap_t usual = cap_get_proc(), fewer = cap_dup(usual);
	struct proc_status status;
	AUTO(fd_release) int dir = image_open_live_dir(target, &status);
	AUTO(fd_release) int fd = -1;

	if (fewer && cap_set_flag(fewer, CAP_EFFECTIVE, 1, &admin, CAP_CLEAR) == 0 &&
	    cap_set_proc(fewer) == 0) {
		fd = openat(dir, "pagemap", O_RDONLY | O_CLOEXEC);
		cap_set_proc(usual);
	}
	cap_free(usual);
	cap_free(fewer);
	// After an exec it is another program's.
	return remote_file_alive(target->mem_fd) ? fd_take(&fd) : -1;
}

static int open_debug_file(const struct target *target, char path[LINK_PATH_BYTES])
{
	struct proc_status status;
	AUTO(fd_release) int dir = image_open_live_dir(target, &status);

	path[LINK_PATH_BYTES - 1] = '\0';
	AUTO(fd_release) int fd = dir < 0 ? -1 : debugfiles_open(dir, &status, path);

	// After an exec, those rights are another program's.
	return remote_file_alive(target->mem_fd) ? fd_take(&fd) : -1;
}

static void update_settled(struct target *target, const struct link_codes *codes, bool settle)
{
	for (size_t i = 0; i < MIN(codes->count, LINK_CODES_PER_PACKET); i++) {
		if (!settle)
			map_remove(&target->settled, codes->addresses[i]);
		else if (codes->addresses[i] && target->settled.len < SETTLED_CODES_MAX)
			map_put(&target->settled, codes->addresses[i], target);
	}
}

void image_on_request(struct recording *rec, struct link *link, struct to_tracer *request)
{
	struct target *target = map_get(&rec->images, request->image);

	if (target && target->link != link)
		target = NULL;
	if (request->type == LINK_OPEN_FILE) {
		AUTO(fd_release) int fd = target ? open_mapped_file(target, request->mapping) : -1;

		link_send(link, (struct to_reader){ LINK_FILE, request->image }, &fd, fd >= 0);
	} else if (request->type == LINK_OPEN_PATH) {
		AUTO(fd_release) int fd = target ? open_debug_file(target, request->path) : -1;

		link_send(link, (struct to_reader){ LINK_FILE, request->image }, &fd, fd >= 0);
	} else if (request->type == LINK_SURVEY) {
		AUTO(fd_release)
		int fd = target && rec->settings.snapshot ? survey_write(rec, target) : -1;

		link_send(link, (struct to_reader){ LINK_FILE, request->image }, &fd, fd >= 0);
	} else if (request->type == LINK_PAGEMAP) {
		AUTO(fd_release)
		int fd = target && (rec->settings.snapshot || rec->settings.heap)
				 ? open_pagemap(target)
				 : -1;

		link_send(link, (struct to_reader){ LINK_FILE, request->image }, &fd, fd >= 0);
	} else if (target && request->type == LINK_VERDICT) {
		target_on_verdict(rec, target, &request->verdict);
	} else if (target && (request->type == LINK_PATCHES || request->type == LINK_HOOK_PLAN)) {
		heap_on_plan(rec, target, request);
	} else if (target) {
		update_settled(target, &request->codes, request->type == LINK_SETTLE);
	}
}
