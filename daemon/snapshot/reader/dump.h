/* The snapshot "dump": what every thread is doing, and whom it waits for. */
#pragma once

#include "daemon/python/locks.h"
#include "daemon/python/states.h"
#include "daemon/reader/model/waits.h"
#include "daemon/snapshot/reader/snapshot.h"

snapshot_fn dump_answer;

/* The rest is between the files of the dump. */

/* A deeper stack loses the frames nearest its root. */
#define DUMP_MAX_FRAMES 4096

struct dump_code {
	struct code *code;
	uint64_t checked_look;
	bool mentions_locks, qualified;
};

struct dump_frame {
	struct dump_code *code; /* NULL for a frame that Python hides */
	size_t unit;
	json_t *locals;
};

/* A plain lock that a thread seems to hold. */
struct lock_claim {
	raddr_t lock;
	size_t frame;
	bool entered; /* by a `with` block, and not by a call of acquire */
};

struct dump_thread;

/* What a thread sleeps on. */
struct blocker {
	const char *type; /* "Lock", "RLock", "Thread", "Event"...; NULL if it is not known */
	raddr_t address;
	bool has_owner, timed, recorded;
	uint64_t owner_pthread; /* either is set if the owner is written down in the target */
	pid_t owner_inner_tid;

	struct dump_thread *owner; /* these are for dump_find_owners */
	const struct lock_claim *claim;
};

/* What one look at a thread found. */
struct dump_reading {
	VEC(struct captured_frame) captured; /* leaf first */
	VEC(struct dump_frame) frames;	     /* one for each of those */
	bool cut;
	uint64_t pthread;
	raddr_t interp, anchor;
	bool holds_gil;
	struct captured_registers registers;
	struct buffer native_stack;
	struct blocker blocker;
	VEC(struct lock_claim) claims;
};

enum certainty {
	STACK_UNREAD,
	STACK_UNVERIFIED, /* the thread ran meanwhile, but several readings agreed */
	STACK_EXACT,
};

struct dump_thread {
	struct thread_facts facts; /* just before the reading */
	struct dump_reading reading;
	enum certainty certainty;
	bool running;
	enum wait_reason reason;
	int64_t asking_until_cpu_ns; /* it was seen to wait for the GIL, and has done little since
				      */
	bool slept_throughout; /* from before the first thread was read until after the last */
	size_t deadlock;       /* counts from 1 */
};

struct dump {
	struct snapshot *snapshot;
	struct objects objects;
	bool native;
	size_t value_bytes, locals_budget; /* 0 without locals */
	bool locals_cut, some_sleep_on_locks;

	VEC(struct dump_thread *) threads; /* by tid */
	thread_state_vec states;
	bool states_whole;
	struct gils gils;
	struct map codes; /* by address */
	uint64_t look;	  /* rises whenever code objects may have been replaced */
	size_t deadlocks;
};

/* False if what it found cannot be a stack. Either way `out` is to be deinited. */
bool dump_read_thread(struct dump *dump, const struct thread_facts *facts,
		      struct dump_reading *out);
void reading_deinit(struct dump_reading *reading);
bool readings_agree(const struct dump_reading *a, const struct dump_reading *b);
enum wait_reason dump_wait_reason(const struct dump *dump, const struct thread_facts *facts);

/* These two add to a reading, while its thread keeps still. */
void dump_read_blocker(struct dump *dump, const struct thread_facts *facts,
		       struct dump_reading *reading);
void dump_read_claims(struct dump *dump, struct dump_reading *reading);
/* Once all threads are read: links each to the one that it waits for, and numbers the cycles. */
void dump_find_owners(struct dump *dump);

void dump_describe(struct dump *dump, json_t *answer);
