/*
 * The record of a process that ended badly. Its ids belong to the profile that holds it.
 *
 * Ages count back from the *fatal moment*: that of the signal which led to the end where that was
 * seen, and otherwise the end itself.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DEATH_MAX_THREADS 32
#define DEATH_MAX_LINES 5
/* Of the deaths with one cause, status and signal, a chunk keeps this many. */
#define DEATHS_KEPT_ALIKE 10

/* The numbers of these enums are stored. */
enum death_cause {
	DEATH_UNKNOWN,
	DEATH_STATUS,
	DEATH_SIGNAL,
	DEATH_OOM,
	DEATH_GUNICORN_TIMEOUT,
	DEATH_CAUSE_COUNT,
};

enum death_sender {
	SENDER_UNKNOWN,
	SENDER_KERNEL,
	SENDER_ITSELF,
	SENDER_PROCESS,
	SENDER_COUNT,
};

enum death_growth {
	GROWTH_UNMEASURED,
	GROWTH_OF_HEAP,	   /* bytes allocated, less those freed */
	GROWTH_OF_TOUCHED, /* bytes of the pages that were touched for the first time */
	GROWTH_COUNT,
};

enum death_thread_flag {
	DEATH_THREAD_ASLEEP = 1,  /* when it was last seen */
	DEATH_THREAD_CURRENT = 2, /* the stack still held at the fatal moment, and has no age */
	DEATH_THREAD_RAISED = 4,  /* it caused the signal, by a fault or by a call */
};

struct death_thread {
	uint32_t thread; /* gives its name, task and endpoint */
	uint32_t stack;	 /* or NO_CALLER if it was never seen */
	uint32_t flags;
	uint32_t alike; /* so many more threads had the same stack, and are not listed */
	int64_t age_ns;
	int64_t slept_ns; /* for a sleeper: at least this long */
};

struct death_line {
	uint32_t stack; /* of the one frame */
	uint64_t bytes;
};

struct death {
	int64_t time_ns; /* the same as that of the process's last event */
	uint32_t process;
	enum death_cause cause;
	int32_t status; /* or -1 */
	/* The signal that killed it or, if it has a status, one that came shortly before; or 0. */
	int32_t signal;
	enum death_sender sender;
	int32_t sender_pid; /* 0 if it is in another pid namespace */
	uint32_t sender_uid;
	uint32_t sender_name; /* string */
	/* Without BPF: its cgroup had an OOM kill at about that time, perhaps of another process.
	 */
	bool is_near_oom;
	uint64_t limit_bytes, used_bytes; /* of its cgroup, around an OOM kill; 0 if unknown */
	uint64_t rss_bytes;		  /* the highest in its last seconds; 0 if unknown */
	uint64_t left_out;		  /* so many more ended alike, and have no record */

	/* The rest is left out of all but the first few deaths of a minute. */
	bool has_details;
	enum death_growth growth;
	int64_t growth_ns; /* how far back the lines' growth reaches */
	uint32_t thread_count, line_count;
	uint32_t unlisted_threads;
	struct death_thread threads[DEATH_MAX_THREADS]; /* the most telling comes first */
	struct death_line lines[DEATH_MAX_LINES];	/* the largest comes first */
};
