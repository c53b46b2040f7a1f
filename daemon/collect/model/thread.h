/*
 * A thread that is being sampled. It is *awake*, and polled, until it has slept for a while. Then
 * it is *dormant*, and costs nothing until it runs again.
 */
#pragma once

#include "daemon/collect/model/account.h"
#include "daemon/collect/model/process.h"

#define NOT_RESTING UINT64_MAX

/* This is poll.c's alone. */
struct thread_poll {
	struct proc_schedstat sched; /* at the last poll */
	int64_t unexplained_ns; /* time off the CPU that steady polls have not seen as a wait */
	int64_t most_queued_ns; /* its longest wait for a CPU between two polls, fading with time */
	uint32_t stops, steady_polls;
	bool has_woken;
	bool is_waking;	     /* it has left its sleep, but has hardly run since */
	bool ran_throughout; /* it has not left its CPU between the last two polls */
	int switch_fd;	     /* -1 until it first goes dormant */
	bool switch_is_armed;

	uint64_t resting_slices; /* its count of them when its resting stack was read; or
				    NOT_RESTING */
	int64_t asleep_ns;	 /* the time of that */
	int64_t rest_charged_ns;
	uint64_t resting_places[4]; /* the latest distinct values of stack_copy_leaf in a sleep */
};

struct thread {
	struct process *process;
	pid_t tid;
	char name[PROC_NAME_BYTES];
	int stat_fd, schedstat_fd, syscall_fd; /* opened when needed */
	bool is_born; /* after sampling of its process began, or with a new process */
	bool is_dormant, has_been_sampled;
	bool sleeps_fragile; /* see restart_call_is_fragile */
	size_t awake_index;

	const struct trigger_ops *trigger;
	void *trigger_state;
	struct stack_memory stack;
	raddr_t tick_sp; /* at the last tick that did not stop it */
	uint32_t memos;	 /* bit N: the reader has a stack for memo N */

	struct proc_schedstat sched; /* the latest reading */
	struct account account;
	struct amounts owed; /* to the stop that it has been asked for */
	struct thread_poll poll;
};

/* NULL, with errno set, if it has gone or cannot be read. It is dormant, and has no trigger yet. */
struct thread *thread_create(struct process *process, pid_t tid, struct proc_stat *out_stat);
void thread_destroy(struct thread *thread);

/* Tells the reader of the thread and its name. */
void thread_announce(const struct thread *thread);
struct record thread_record(const struct thread *thread, enum record_type type);

/* What its clock's period should be now, on average. */
int64_t thread_period_ns(const struct sampling *sampling, const struct thread *thread);

void thread_set_dormant(struct sampling *sampling, struct thread *thread, bool dormant);
void thread_set_fragile(struct thread *thread, bool sleeps_fragile);
void thread_settle(struct sampling *sampling, struct thread *thread, enum settle_reason reason);

/* These are false once the thread has gone. The first also passes on a change of name. */
MUST_CHECK bool thread_read_stat(struct thread *thread, struct proc_stat *out);
bool thread_read_sched(struct thread *thread);
/* This one is also false while the thread runs. */
MUST_CHECK bool thread_read_syscall(struct thread *thread, struct proc_syscall *out);
