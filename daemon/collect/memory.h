/*
 * Tells the reader a process's resident memory, and the highest that it has been in between.
 *
 * PSS is dearer to read than RSS, so it is read less often. A reading gives the *surplus*: the part
 * of RSS that counts in the other processes that share it. Until the next reading, PSS is RSS less
 * that surplus. What one process stops sharing changes the PSS of the others, so all are read in
 * one *round*, whose results take effect together.
 */
#pragma once

#include "daemon/collect/model/process.h"

/* Read the totals first. */
void memory_begin(struct sampling *sampling, struct process *process);
void memory_end(struct process *process);

/* A cheap look, which only keeps the peak. */
void memory_note_peak(struct process *process);

/* Begins a round if one is needed and can be afforded, or does a short part of one. */
void memory_step_round(struct sampling *sampling);

/* False if the image has gone. */
bool memory_record(struct process *process, struct proc_status *out_status);

/* For a process that has not run, or that has ended after reaching that peak. */
void memory_record_unchanged(const struct process *process, uint64_t peak_bytes, int64_t wall_ns);
