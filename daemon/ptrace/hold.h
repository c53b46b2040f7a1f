/*
 * The threads that this process traces, and the one way to stop one: for a sample, for a snapshot's
 * pause, or to bring the heap agent in.
 *
 * A hold is *lasting* while every thread of one process stays seized. Otherwise a thread is seized
 * when a stop is asked of it, and detached at that stop. The stop comes from a perf clock that
 * ticks only in user code, so it interrupts no system call.
 *
 * PTRACE_DETACH needs a stop, and stopping a sleeper would fail its call. The kernel also lets go
 * of a tracing thread's tracees when that thread exits, and wakes none of them. So the owner's loop
 * runs in a thread that hold_run replaces whenever a thread has to be let go in that way.
 */
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"
#include "daemon/ptrace/stop.h"
#include "daemon/ptrace/watchdog.h"

enum stop_purpose {
	STOP_FOR_SAMPLE = 1 << 0,
	STOP_FOR_HEAP = 1 << 1,
	STOP_FOR_PAUSE = 1 << 2, /* waits for a thread that sleeps, until it is withdrawn */
};

struct tracee;

struct hold {
	struct watchdog watchdog;
	bool has_clocks;    /* or else a stop is a PTRACE_INTERRUPT, which can cut a call short */
	pid_t lasting_pid;  /* 0 unless the hold is lasting */
	struct map tracees; /* by tid: each thread that has been asked for a stop */
	VEC(struct tracee *) busy; /* those that are seized for a while, asked or kept */
	VEC(struct stop) missed;
	int64_t check_ns;  /* when to see whether the asked ones can still stop */
	int64_t let_go_ns; /* since when the tracing thread should exit; or 0 */
	bool ends_lasting;
};

MUST_CHECK bool hold_init(struct hold *hold, bool may_use_clocks, struct error *err);

/*
 * Calls `loop` in a new thread each time, until it returns false. It should return true as soon as
 * hold_must_let_go says so. Nothing is traced afterwards.
 */
void hold_run(struct hold *hold, bool (*loop)(void *context), void *context);
bool hold_must_let_go(struct hold *hold, int64_t now_ns);

/* Seizes every thread, present and future. Seizing stops nothing. `dir` is its folder in /proc. */
MUST_CHECK bool hold_begin_lasting(struct hold *hold, pid_t pid, int dir, struct error *err);

/* Withdraws every request and ends a lasting hold, at the next exit of the tracing thread. */
void hold_end(struct hold *hold, int64_t now_ns);

/*
 * Asks a running thread to stop. A STOP_EVENT with this among its purposes follows, or a
 * STOP_MISSED if the thread goes to sleep or stays in the kernel. False if it cannot be seized.
 */
MUST_CHECK bool hold_ask(struct hold *hold, pid_t tid, enum stop_purpose purpose, int64_t now_ns);

/* In a lasting hold, asks a sleeper to stop at the instruction that it will wake to. */
MUST_CHECK bool hold_ask_at(struct hold *hold, pid_t tid, enum stop_purpose purpose,
			    uint64_t address);

/* Takes back every request for that purpose. */
void hold_withdraw(struct hold *hold, enum stop_purpose purpose, int64_t now_ns);

/* Frees what is kept for a thread that has gone, or will not be asked again. */
void hold_forget(struct hold *hold, pid_t tid, int64_t now_ns);

/*
 * The next stop that the owner must act on, `first` being the thread that SIGCHLD named or 0. Only
 * a lasting hold gives any but those that were asked for.
 */
MUST_CHECK bool hold_next(struct hold *hold, pid_t first, struct stop *out);

/* Lets a stopped thread go on, with that signal or 0. */
void hold_resume(struct hold *hold, pid_t tid, int signal);

/* Leaves a thread at its stop until hold_resume. No thread is let go by an exit meanwhile. */
void hold_keep(struct hold *hold, const struct stop *stop);

/* For every turn of the loop, and at the latest when it is due. It feeds the watchdog. */
void hold_step(struct hold *hold, int64_t now_ns);
int64_t hold_due_ns(const struct hold *hold);

/* For the steps of long work: lets go of any briefly seized thread that has stopped meanwhile. */
void hold_keep_up(struct hold *hold);

/* Whether that thread of that process is seized. */
bool hold_has(const struct hold *hold, pid_t pid, pid_t tid);

/* Fails if ptrace is forbidden here altogether. */
MUST_CHECK bool hold_is_allowed(struct error *err);
