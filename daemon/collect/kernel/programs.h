/* The BPF programs of one tracer, loaded, with their maps. They go when the tracer does. */
#pragma once

#include "common/base/error.h"
#include "daemon/collect/kernel/shared.h"

#include <linux/filter.h>
#include <sys/types.h>

#define PROGRAMS_HOOKS 3

struct bpf_object;

struct programs {
	struct bpf_object *object;
	struct kernel_board *board;
	int on_event_fd, on_task_fd;
	int images_fd, threads_fd, followed_fd, samples_fd, changes_fd;
	int hook_fds[PROGRAMS_HOOKS];
};

/* The error says why BPF cannot be had, as a phrase. */
MUST_CHECK bool programs_load(struct programs *programs, struct error *err);
void programs_unload(struct programs *programs);

/* From now on the process, and every child that it makes, reports its changes. */
MUST_CHECK bool programs_follow(const struct programs *programs, pid_t pid);
void programs_unfollow(const struct programs *programs, pid_t pid);

/* Has a perf event run the program until the returned descriptor is closed. -1 on failure. */
int programs_attach(const struct programs *programs, int event_fd, uint64_t cookie);

/* Does what stop_seccomp_filter does, for a thread that need not be stopped or traced. */
int programs_read_filter(const struct programs *programs, pid_t tid, unsigned index,
			 struct sock_filter *out);
