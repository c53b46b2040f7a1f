/*
 * What /proc says of a process or thread. `dir` is its open folder: that pins the process, since a
 * reused pid gets another folder.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/procfs_stat.h"
#include "common/base/vec.h"

#include <stdint.h>
#include <sys/types.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

struct proc_status {
	pid_t tgid, tracer_pid;
	pid_t inner_pid; /* in its own pid namespace */
	uid_t uids[4];	 /* real, effective, saved, filesystem */
	gid_t gids[4];
	uint64_t permitted_capabilities;
	uint64_t ignored_signals, caught_signals, blocked_signals; /* bit N - 1 for signal N */
	uint64_t pending_signals;				   /* its own and its process's */
	uint64_t rss_bytes, max_rss_bytes;
	uint64_t anonymous_bytes, swap_bytes; /* the first is a part of RSS */
	uint64_t switches;		      /* how often it has left a CPU */
	bool has_seccomp, has_shadow_stack;
};

struct proc_schedstat {
	int64_t cpu_ns; /* up to a scheduler tick behind while the thread runs */
	int64_t queued_ns;
	uint64_t slices; /* how often it has been given a CPU */
};

/* Where a thread that is off the CPU has entered the kernel. */
struct proc_syscall {
	int64_t call; /* -1 if not by a system call */
	uint64_t arguments[6];
	uint64_t sp, pc;
};

typedef VEC(pid_t) pid_vec;

/* ERR_NOT_FOUND when there is no such process. A thread's id opens too. */
MUST_CHECK bool procfs_open(pid_t pid, int *out_dir, struct error *err);
MUST_CHECK bool procfs_stat(int dir, struct proc_stat *out, struct error *err);
MUST_CHECK bool procfs_status(int dir, struct proc_status *out, struct error *err);
/* The same for one look at whatever has the id now. False if nothing does. */
MUST_CHECK bool procfs_stat_of(pid_t id, struct proc_stat *out);
MUST_CHECK bool procfs_status_of(pid_t id, struct proc_status *out);

/* For a file that is kept open and read again and again. False once the thread is gone. */
MUST_CHECK bool procfs_reread_schedstat(int fd, struct proc_schedstat *out);
/* Also false while it runs. */
MUST_CHECK bool procfs_reread_syscall(int fd, struct proc_syscall *out);

/* The arguments joined by spaces, cut to fit; empty if unreadable. */
void procfs_command(int dir, char *out, size_t out_bytes);
/* Where a link such as "exe" or "cwd" points, cut to fit; empty if unreadable. */
void procfs_link(int dir, const char *name, char *out, size_t out_bytes);

/* Appends the numbers in a folder: `path` is "task" under a process, or "/proc". */
MUST_CHECK bool procfs_list(int dir, const char *path, pid_vec *out, struct error *err);

/*
 * Appends the children that one thread has made and not yet waited for. False if the thread has
 * gone, or if the kernel was built without these lists.
 */
bool procfs_list_children(int dir, pid_t tid, pid_vec *out);

/*
 * The user who may look into the process: its own, if all its user and group ids agree, it is
 * dumpable and it has no capabilities, or is in a user namespace of their making. Otherwise 0.
 */
uid_t procfs_owner(int dir, const struct proc_status *status);
