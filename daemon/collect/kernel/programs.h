/*
 * The BPF programs, loaded, with their maps. The tracers inherit them from their template, so that
 * a fork anywhere on the machine runs one program however many recordings there are. They go with
 * the last process that has them.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/collect/kernel/shared.h"

#include <linux/filter.h>
#include <sys/types.h>

#define PROGRAMS_HOOKS 5

struct programs {
	struct kernel_board *board; /* NULL unless they are loaded */
	int on_event_fd, on_task_fd;
	int images_fd, chases_fd, threads_fd, followed_fd, rings_fd;
	int hook_fds[PROGRAMS_HOOKS];
	int locks_fd; /* an empty file, with a byte to lock for each seat and then for the filter */
};

/* The error says why BPF cannot be had, as a phrase. */
MUST_CHECK bool programs_load(struct programs *programs, struct error *err);
void programs_unload(struct programs *programs);

/* Has a perf event run the program until the returned descriptor is closed. -1 on failure. */
int programs_attach(const struct programs *programs, int event_fd, uint64_t cookie);

/* Does what stop_seccomp_filter does, for a thread that need not be stopped or traced. */
int programs_read_filter(const struct programs *programs, pid_t tid, unsigned index,
			 struct sock_filter *out);
