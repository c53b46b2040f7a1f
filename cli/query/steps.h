/* Sorts a profile's steps onto tracks: a thread's, and a task's, which a running task's step is
 * both of. */
#pragma once

#include "cli/query/filter.h"

/*
 * Fills a new profile with the filtered steps, track by track and in order of time. Each is then of
 * one track, a task's if it has a task, and a task's stacks start at its own coroutine.
 */
void steps_sort_out(const struct profile *from, const struct filter *filter, struct profile *into);
bool steps_share_track(const struct profile *profile, const struct step *a, const struct step *b);
/* Orders processes; 0 for the same one, before and after an exec. */
int steps_compare_processes(const struct process *a, const struct process *b);
