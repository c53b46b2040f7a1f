/* Tells the reader a process's resident memory, and the highest that it has been in between. */
#pragma once

#include "daemon/collect/model/process.h"

void memory_begin(struct process *process);
void memory_end(struct process *process);

/* A cheap look, which only keeps the peak. */
void memory_note_peak(struct process *process);

/* False if the image has gone. */
bool memory_record(struct process *process, struct proc_status *out_status);

/* For a process that has not run, or that has ended after reaching that peak. */
void memory_record_unchanged(const struct process *process, uint64_t peak_bytes);
