/*
 * The trigger of WAY_HELD, WAY_BRIEF and WAY_UNSTOPPED: perf events on each thread, and a copy from
 * outside. In a held process the events stop the thread themselves. Otherwise they tell the tracer,
 * which asks for a brief stop, or reads the thread as it runs on.
 */
#pragma once

#include "daemon/collect/model/thread.h"

extern const struct trigger_ops stop_trigger;

/* At a STOP_EVENT: takes the sample and resumes the thread. False if the event is not its own. */
MUST_CHECK bool stop_trigger_take(struct sampling *sampling, struct thread *thread, int event_fd);

/* A new thread has the signal mask of its creator, so its events may stop it from the start. */
void stop_trigger_inherit(struct sampling *sampling, struct thread *thread,
			  const struct thread *creator);

/* The hold is about to end, so the thread's events must stop it no more. */
void stop_trigger_release(struct sampling *sampling, struct thread *thread);
