/*
 * Acts on births, execs and exits. Adopting a thread or a child costs as much as many samples, so
 * only so many are adopted a second. In a storm the rest wait, and the older ones go first. The CPU
 * time of one that ends meanwhile still counts; see totals.h.
 */
#pragma once

#include "daemon/collect/members.h"

struct allowance {
	double left; /* adoptions */
	int64_t renewed_ns;
};

struct family {
	struct members *members;
	struct map births; /* those that wait, by id */
	struct allowance threads, children;
	int64_t next_adoption_ns;
};

/* Acts on all that has been reported, after passing on the samples that came before it. */
void family_step(struct family *family);

/* When to call family_step at the latest. It may instead ask for a wake-up at the next change. */
int64_t family_due_ns(struct family *family);

/* Looks in /proc for children that are no members yet. `are_new` says that it has looked before. */
void family_find_children(struct family *family, struct process *process, bool are_new);
