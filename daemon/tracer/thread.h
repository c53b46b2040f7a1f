/*
 * A thread that is being sampled. It is *awake*, and polled, until it has slept for a while; then
 * it is *dormant*, and costs nothing until it runs again.
 */
#pragma once

#include "daemon/tracer/clocks.h"
#include "daemon/tracer/faults.h"
#include "daemon/tracer/recording.h"
#include "daemon/tracer/sites.h"
#include "daemon/tracer/walk.h"

#define NOT_RESTING UINT64_MAX
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

struct target;

struct thread {
	struct target *target;
	pid_t tid;
	char name[PROC_NAME_BYTES];
	int stat_fd, schedstat_fd, syscall_fd; /* opened when needed */
	raddr_t main_stack_top;
	raddr_t tick_sp; /* at the last tick that did not stop it */
	struct identity identity;
	page_hints hints;
	uint32_t memos; /* bit N: the reader has a stack for memo N */

	struct clocks clocks;
	struct faults faults;
	struct sites sites;
	bool stops;		    /* its user-side events stop it */
	bool blocks;		    /* STOP_SIGNAL was blocked when last seen */
	int64_t stoppable_after_ns; /* it has been caught blocking; leave it until then */
	bool listening;		    /* in a job-control stop */
	bool interrupted;	    /* the timer has asked for a stop */
	uint32_t ticks_on_period;
	uint32_t unpolled_stops, steady_polls;

	struct proc_schedstat sched, polled; /* the latest reading, and the last poll's */
	int64_t measured_ns;		     /* when a sample last took a reading */
	int64_t charged_cpu_ns, charged_queued_ns;
	int64_t extra_cpu_ns; /* to add to its next sample; see thread_add */
	uint64_t system_ticks;
	int64_t owed_system_ns;
	uint64_t unbroken_slices; /* its count, if it has run on since the timer's last sample */

	bool born, dormant, has_woken, has_been_sampled;
	bool ran_through_poll; /* it has not left its CPU since the poll before */
	size_t awake_index;
	uint64_t resting_slices; /* when its resting stack was read; or NOT_RESTING */
	int64_t asleep_ns;	 /* and the time of that */
	int64_t rest_charged_ns;
	uint64_t beds[4]; /* the latest distinct sample_leaf values at which it slept */
};

enum thread_origin {
	THREAD_FOUND,	      /* it was there before */
	THREAD_BORN,	      /* it is new, of a creator that lets STOP_SIGNAL through */
	THREAD_BORN_BLOCKING, /* or that does not */
};

/* NULL if it has gone, or past the limit on threads. */
struct thread *thread_add(struct recording *rec, struct target *target, pid_t tid,
			  enum thread_origin origin);
void thread_remove(struct recording *rec, struct thread *thread);

/* Opens its fault events, if it has clocks and they are not open yet. */
void thread_watch_faults(struct recording *rec, struct thread *thread);
void thread_set_stops(struct thread *thread, bool stops);
void thread_set_dormant(struct recording *rec, struct thread *thread, bool dormant);

/* False once the thread has gone. The first also passes on a change of name. */
MUST_CHECK bool thread_read_stat(struct thread *thread, struct proc_stat *out);
bool thread_read_sched(struct thread *thread);
/* Also false while it runs. */
MUST_CHECK bool thread_read_syscall(struct thread *thread, struct proc_syscall *out);

bool thread_has_slept_at(const struct thread *thread, uint64_t leaf);
void thread_note_sleep_at(struct thread *thread, uint64_t leaf);

struct record thread_record(const struct thread *thread, enum record_type type);
