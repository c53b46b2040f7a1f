/* What each trigger does, and how much CPU time its sample weighs. */
#pragma once

#include "daemon/tracer/thread.h"

struct tick {
	enum {
		TICK_NONE,
		TICK_CLOCK,
		TICK_FAULT,
		TICK_SITE,
		TICK_TIMER
	} cause;
	int64_t period_ns;
	struct site *site;
	struct owed owed; /* by that site */
};

/* What a STOP_SIGNAL from this descriptor is about; TICK_NONE if it is not one of ours. */
struct tick tick_from(struct thread *thread, int fd);

/* The two halves of a sample with a stop: resume the thread between them. */
void tick_while_stopped(struct recording *rec, struct thread *thread, struct tick *tick,
			const struct registers *regs);
void tick_after_stop(struct recording *rec, struct thread *thread, struct tick *tick);

/* Has the thread's next tick come as soon as it runs. */
void tick_hurry(struct recording *rec, struct thread *thread);

/* A NOTICE_SIGNAL came from this descriptor. Returns a traced thread that it shows awake, or 0. */
pid_t tick_on_notice(struct recording *rec, int fd);

/* The poll found a thread running that has no clocks. */
void tick_on_timer(struct recording *rec, struct thread *thread, const struct proc_stat *stat);
