/*
 * Tells the readers how much CPU quotas have held the sampled processes back.
 *
 * The kernel counts this for a cgroup, so one that several processes share is told of only once.
 * Where quotas lie one above another, the one that has throttled most since the last look is told.
 */
#pragma once

#include "daemon/collect/model/process.h"

/* These take in the time between a recording's ends and its nearest looks. */
void throttling_begin(struct sampling *sampling, struct process *process);
void throttling_end(struct sampling *sampling, struct process *process);

/* Looks at the cgroups of all processes. Read their totals first. */
void throttling_review(struct sampling *sampling);
