/* Starts and ends the sampling of single threads. */
#pragma once

#include "daemon/collect/model/thread.h"

/*
 * `born_ns` is when a new thread began, or 0 for one that was there before sampling did. Does
 * nothing if it is known already or has gone.
 */
void threads_add(struct sampling *sampling, struct process *process, pid_t tid, int64_t born_ns);
/* `end_ns` is when it ended, or when its sampling does. */
void threads_remove(struct sampling *sampling, struct thread *thread, int64_t end_ns);
void threads_remove_all(struct sampling *sampling, struct process *process);

/* Adds and removes threads to match /proc. New ones get this `born_ns`. */
void threads_find(struct sampling *sampling, struct process *process, int64_t born_ns);
/* Whether that would certainly find a difference, or costs little anyway. */
bool threads_are_worth_finding(const struct process *process);

/* Between these two, the process can change its trigger. */
void threads_stop_triggers(struct sampling *sampling, struct process *process);
void threads_start_triggers(struct sampling *sampling, struct process *process);
