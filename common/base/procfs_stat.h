/* The line in /proc/PID/stat, of a process or a thread. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PROC_NAME_BYTES 16

struct proc_stat {
	char name[PROC_NAME_BYTES];
	char state; /* R, S, D, T, t, Z, ... */
	bool is_kernel_thread;
	bool is_fresh_fork;    /* it has not called exec since it was forked */
	bool is_in_foreground; /* of its terminal */
	pid_t parent_pid;
	uint32_t threads, last_cpu;
	uint64_t user_ticks, system_ticks;		     /* of sysconf(_SC_CLK_TCK) */
	uint64_t children_user_ticks, children_system_ticks; /* of those it has waited for */
	uint64_t start_ticks, rss_pages, minor_faults;
	uint64_t stack_top; /* of the main thread */
	uint32_t pending_signals, blocked_signals,
		caught_signals; /* bit N - 1 for signal N, up to 31 */
	int exit_status;	/* of a zombie, as wait gives it */
};

/* Reads the open file from its start. False, with errno set, once the thread is gone. */
MUST_CHECK bool procfs_reread_stat(int fd, struct proc_stat *out);

/* The wall-clock time of a process's start_ticks. */
int64_t procfs_start_ns(uint64_t start_ticks);

/*
 * Once a process's main thread has exited, its /proc folder has no command line, program, memory or
 * root. This opens that of a thread that lives, or else the process's own again. The caller closes
 * it. Take the process's times from `dir`, not from there.
 */
int procfs_open_living(int dir);
