/* Keeps the open windows, and tells each reader of their edges in order with its samples. */
#pragma once

#include "daemon/collect/model/process.h"

void windows_change(struct sampling *sampling, const struct control_window *window);

/* Tells a process whose sampling, or whose heap sampling, has just begun of the open ones. */
void windows_catch_up(const struct sampling *sampling, const struct process *process);
void windows_tell_heap(const struct sampling *sampling, const struct process *process);
