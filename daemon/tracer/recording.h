/* What one tracer holds, and its line to the supervisor, on which it never waits. */
#pragma once

#include "common/base/map.h"
#include "daemon/ipc/control.h"
#include "daemon/ptrace/watchdog.h"
#include "daemon/sys/procfs.h"
#include "daemon/target/link.h"
#include "daemon/tracer/governor.h"
#include "daemon/tracer/pace.h"
#include "daemon/tracer/restart.h"

struct pause;
struct thread;
struct scratch;

/* A thread or process that a traced thread has just made. */
struct birth {
	pid_t id, parent_pid;
	bool is_vfork, parent_blocks;
};

struct recording {
	struct control_settings settings;
	bool inspects; /* it stands in for an inspector, and samples nothing */
	struct governor governor;
	struct pace pace;
	struct watchdog watchdog;
	struct restarts restarts;
	struct scratch *scratch;

	struct link links[RECORDING_MAX_READERS];
	size_t link_count;
	VEC(struct control) unsent;

	struct map targets; /* by pid */
	struct map images;  /* targets again, by their open image */
	struct map threads; /* by tid */
	struct map events;  /* threads again, by each perf descriptor */
	VEC(struct thread *) awake;
	VEC(struct birth) births;
	VEC(struct pause *) pauses;
	struct map surveyed; /* by tid; see survey.h */
	struct map windows;  /* the open ones, by id */
	size_t clockless_threads;
	uint32_t last_image;
	size_t most_events; /* so that descriptors are left for the threads that get none */

	int64_t now_ns;	      /* monotonic; when the tracer last woke or made progress */
	int64_t next_look_ns; /* the earliest that any target needs looking at */
	int64_t last_poll_ns, next_poll_ns;
	int64_t restless_ns; /* when a thread was last known to sleep, wake or start */
	bool steady;	     /* see poll.h */
	int64_t woke_ns, linger_until_ns;
	int64_t served_ns;	  /* when stops were last looked for */
	int64_t swept_ns;	  /* and when among all threads */
	int64_t eventful_ns;	  /* when a stop last was not a sampled thread's signal */
	bool turn_is_fixed;	  /* this turn of the loop did work that no rate would spare */
	uint32_t failed_releases; /* in a row */
	bool failed, ending;
};

/* Queues the message if the supervisor is slow. */
void recording_tell(struct recording *rec, const struct control *message);
void recording_send_unsent(struct recording *rec);

/* The link to this user's reader, which is asked for if need be; NULL past the limit. */
struct link *recording_link(struct recording *rec, uid_t uid);
