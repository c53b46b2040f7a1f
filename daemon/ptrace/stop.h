/*
 * Every wait status that a traced thread can give.
 *
 * A stop is looked at without being collected (WNOWAIT). Collecting it would clear the signal that
 * it is about, and a tracer killed just then would have swallowed one of the target's signals.
 */
#pragma once

#include <linux/filter.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum stop_kind {
	STOP_NONE,
	STOP_EVENT, /* STOP_SIGNAL, sent for a descriptor: one of our perf events, or the target's
		       own */
	STOP_SIGNAL_COMING,
	STOP_JOB_CONTROL,
	STOP_TRAP, /* a new thread or child, a SIGCONT, or PTRACE_INTERRUPT */
	STOP_BIRTH,
	STOP_EXEC,
	STOP_EXITING,
	STOP_GONE,
	STOP_MISSED, /* no wait status: see hold.h */
};

struct stop {
	enum stop_kind kind;
	pid_t tid;
	int signal;
	int event_fd;	   /* for STOP_EVENT */
	pid_t newborn;	   /* for STOP_BIRTH */
	int wait_status;   /* for STOP_GONE */
	unsigned purposes; /* see hold.h */
};

/* The stop of that thread, or of any for 0. */
struct stop stop_peek(pid_t tid);

/* Has it reported no more. A thread that has gone passes to its real parent only after this. */
void stop_collect(const struct stop *stop);

/* Whether the signal that is coming would have been thrown away, had the thread not been traced. */
bool stop_signal_is_ignored(const struct stop *stop);

bool stop_signal_info(pid_t tid, siginfo_t *out);
/* The wait status that a thread at STOP_EXITING will have. */
int stop_exit_status(pid_t tid);

/* Where a stopped thread keeps the state of its restartable sequences; 0 if it has none. */
uint64_t stop_rseq_area(pid_t tid);

/*
 * Copies one of a stopped thread's seccomp filters, the oldest being 0, to room for BPF_MAXINSNS
 * instructions. Returns how many it has, 0 past the newest filter, or -1 if it cannot be read.
 */
int stop_seccomp_filter(pid_t tid, unsigned index, struct sock_filter *out);
