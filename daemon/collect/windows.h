/*
 * Keeps the open windows. It tells the readers of each edge, after the samples that came before it,
 * and of how long each window has been open.
 */
#pragma once

#include "daemon/collect/model/process.h"

void windows_change(struct sampling *sampling, const struct control_window *window);
/* Call this before a chunk ends at that wall-clock time, so that it counts the open ones. */
void windows_charge(struct sampling *sampling, int64_t wall_ns);
/* Call this before each wait. It tells the governor what windows cost, which no lower rate spares.
 */
void windows_end_round(struct sampling *sampling);

/* Tells a process whose sampling, or whose heap sampling, has just begun of the open ones. */
void windows_catch_up(const struct sampling *sampling, const struct process *process);
void windows_tell_heap(const struct sampling *sampling, const struct process *process);
