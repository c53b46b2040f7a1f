#include "common/base/procfs_stat.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/macro.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STAT_BYTES 1280
#define KERNEL_THREAD_FLAG 0x00200000 /* PF_KTHREAD */
#define FRESH_FORK_FLAG 0x00000040    /* PF_FORKNOEXEC */

/* Field numbers as proc(5) gives them. */
enum stat_field {
	STAT_PPID = 4,
	STAT_PGRP = 5,
	STAT_TPGID = 8,
	STAT_FLAGS = 9,
	STAT_MINFLT = 10,
	STAT_UTIME = 14,
	STAT_STIME = 15,
	STAT_CUTIME = 16,
	STAT_CSTIME = 17,
	STAT_THREADS = 20,
	STAT_STARTTIME = 22,
	STAT_RSS = 24,
	STAT_STARTSTACK = 28,
	STAT_SIGNAL = 31,
	STAT_BLOCKED = 32,
	STAT_SIGCATCH = 34,
	STAT_PROCESSOR = 39,
	STAT_EXIT_CODE = 52,
};

bool procfs_reread_stat(int fd, struct proc_stat *out)
{
	uint64_t fields[STAT_EXIT_CODE + 1] = { 0 };
	char text[STAT_BYTES];
	ssize_t got = pread(fd, text, sizeof(text) - 1, 0);

	if (got == 0)
		errno = ESRCH;
	if (got <= 0)
		return false;
	text[got] = '\0';
	// The name may hold spaces and brackets, so it ends at the last bracket.
	char *name = strchr(text, '('), *at = strrchr(text, ')');

	if (!name || !at || at < name || strlen(at) < 4) {
		errno = EINVAL;
		return false;
	}
	*out = (struct proc_stat){ .state = at[2] };
	memcpy(out->name, name + 1, MIN((size_t)(at - name - 1), sizeof(out->name) - 1));
	at += 3;
	for (size_t field = STAT_PPID; field < ARRAY_LEN(fields); field++)
		fields[field] = strtoull(at, &at, 10);
	out->parent_pid = (pid_t)fields[STAT_PPID];
	out->is_kernel_thread = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG;
	out->is_fresh_fork = fields[STAT_FLAGS] & FRESH_FORK_FLAG;
	out->is_in_foreground = fields[STAT_PGRP] && fields[STAT_PGRP] == fields[STAT_TPGID];
	out->children_user_ticks = fields[STAT_CUTIME];
	out->children_system_ticks = fields[STAT_CSTIME];
	out->caught_signals = (uint32_t)fields[STAT_SIGCATCH];
	out->user_ticks = fields[STAT_UTIME];
	out->system_ticks = fields[STAT_STIME];
	out->threads = (uint32_t)fields[STAT_THREADS];
	out->start_ticks = fields[STAT_STARTTIME];
	out->rss_pages = fields[STAT_RSS];
	out->minor_faults = fields[STAT_MINFLT];
	out->stack_top = fields[STAT_STARTSTACK];
	out->pending_signals = (uint32_t)fields[STAT_SIGNAL];
	out->blocked_signals = (uint32_t)fields[STAT_BLOCKED];
	out->last_cpu = (uint32_t)fields[STAT_PROCESSOR];
	out->exit_status = (int)fields[STAT_EXIT_CODE];
	return true;
}

int64_t procfs_start_ns(uint64_t start_ticks)
{
	int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	int64_t boot_ns = clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME);

	// Rounded, so that one process gets the same answer each time.
	return (boot_ns / tick_ns + (int64_t)start_ticks) * tick_ns;
}

/* A thread gives up its memory a moment before it becomes a zombie. */
static bool is_living(int dir)
{
	AUTO(fd_release) int fd = openat(dir, "stat", O_RDONLY | O_CLOEXEC);
	struct proc_stat stat;

	return fd >= 0 && procfs_reread_stat(fd, &stat) && stat.rss_pages;
}

static int open_living_thread(int dir)
{
	AUTO(fd_release) int fd = openat(dir, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *threads = fd < 0 ? NULL : fdopendir(fd);
	int found = -1;

	if (!threads)
		return -1;
	fd_take(&fd);
	for (struct dirent *entry; found < 0 && (entry = readdir(threads));) {
		char path[sizeof("/proc/") + sizeof(entry->d_name)];

		if (entry->d_name[0] == '.')
			continue;
		// The thread's folder under task/ would lack map_files.
		snprintf(path, sizeof(path), "/proc/%s", entry->d_name);
		found = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		// Its id may have gone to another process since the listing.
		if (found >= 0 &&
		    (faccessat(dirfd(threads), entry->d_name, F_OK, 0) < 0 || !is_living(found)))
			fd_release(&found);
	}
	closedir(threads);
	return found;
}

int procfs_open_living(int dir)
{
	int thread = is_living(dir) ? -1 : open_living_thread(dir);

	return thread >= 0 ? thread : fcntl(dir, F_DUPFD_CLOEXEC, 0);
}
