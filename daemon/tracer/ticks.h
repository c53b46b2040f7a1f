/* What each trigger does, and how much CPU time its sample weighs. */
#pragma once

#include "daemon/tracer/thread.h"

enum tick_cause {
	TICK_CLOCK,
	TICK_FAULT,
	TICK_TIMER,
};

/* The two halves of a sample with a stop: resume the thread between them. */
void tick_while_stopped(struct recording *rec, struct thread *thread, enum tick_cause cause,
			const struct registers *regs);
void tick_after_stop(struct recording *rec, struct thread *thread, enum tick_cause cause);

/* A NOTICE_SIGNAL came from this descriptor. */
void tick_on_notice(struct recording *rec, int fd);

/* The poll found a thread running that has no clocks. */
void tick_on_timer(struct recording *rec, struct thread *thread, const struct proc_stat *stat);
