/*
 * Whether a thread's seccomp filters let it make the calls that bring the agent in.
 *
 * There are two ways to read a filter. ptrace needs the thread stopped, and a caller that has
 * CAP_SYS_ADMIN and no filter of its own, which rules out profd.service. BPF has no such needs.
 */
#pragma once

#include "common/base/error.h"

#include <linux/filter.h>
#include <sys/types.h>

/* The way by BPF. `read` is NULL where there is none, and is otherwise like stop_seccomp_filter. */
struct filter_source {
	int (*read)(void *context, pid_t tid, unsigned index, struct sock_filter *out);
	void *context;
};

/* From the best to the worst. */
enum filters_answer {
	FILTERS_ALLOW,
	FILTERS_NEED_STOP, /* only ptrace can read them */
	FILTERS_REFUSE,	   /* they forbid a call, or cannot be read at all */
};

/* For a thread that has filters. With a refusal, `err` says why and what the user can do. */
enum filters_answer filters_check(const struct filter_source *source, pid_t tid, bool is_stopped,
				  struct error *err);
