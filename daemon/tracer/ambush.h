/*
 * Gets a thread to run the agent's boot code, without waking or interrupting any. One that runs is
 * stopped by its clock. One that sleeps finds a breakpoint on the instruction that it wakes to, so
 * that it has allocated nothing by then.
 */
#pragma once

#include "daemon/tracer/thread.h"

struct trap {
	pid_t tid;
	int fd;
	raddr_t address; /* 0 while it is disabled */
};

struct ambush {
	VEC(struct trap) traps;
};

/* Lays traps, or moves them. True if no thread is running. */
bool ambush_lay(struct recording *rec, struct target *target, struct ambush *ambush);
/* Whether this event is one of the traps, which is then disabled. */
bool ambush_has_sprung(struct ambush *ambush, pid_t tid, int fd);
/* Disables the traps. A signal that is already on its way is still known for what it is. */
void ambush_lift(struct ambush *ambush);
void ambush_deinit(struct ambush *ambush);

/*
 * Makes a stopped thread call `code(argument)` when it is resumed, and then go on as before. False,
 * with the thread untouched, if this is a bad moment.
 */
MUST_CHECK bool ambush_divert(const struct recording *rec, struct thread *thread, raddr_t code,
			      uint64_t argument);
