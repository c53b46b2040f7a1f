/*
 * Keeps a recording's CPU time equal to the kernel's count. Samples miss what a thread spends
 * before its clock starts, and all of a thread or a child that ends before it is adopted. The
 * kernel counts that too, for the process, and the difference is charged to no line.
 *
 * A child that runs another program than Python is no part of the profile, and is left out.
 */
#pragma once

#include "daemon/collect/model/change.h"
#include "daemon/collect/model/process.h"

/* Takes the kernel's counts now. Exits that are reported up to this moment must follow next. */
void totals_read(struct process *process);

/* The same as its last thread exits, since its parent may leave no time for another reading. */
void totals_read_exiting(struct process *process);

/* Starts counting from the last reading. Without this, a process counts from its birth. */
void totals_begin(struct process *process);

/* Charges what the last reading shows to be missing. Unless `is_final`, only if that is beyond
 * doubt. */
void totals_settle(struct sampling *sampling, struct process *process, bool is_final);

/* Takes the last counts of a process that has ended. `end` is NULL, or a CHANGE_ENDED. */
void totals_read_end(struct process *process, const struct change *end);

/* After that: tells the parent's totals not to count it again when the parent waits for it. */
void totals_leave_to_parent(struct sampling *sampling, const struct process *process);

/* The same for a child that had ended before it was found. */
void totals_excuse_zombie(struct process *parent, const struct proc_stat *child);
