/* Looks at processes from outside: for an interpreter, and for changes that nothing has reported.
 */
#pragma once

#include "daemon/collect/family.h"

/* Looks at those that are due, for about a millisecond at most. */
void watch_step(struct family *family);

void watch_on_verdict(struct family *family, struct process *process,
		      const struct link_verdict *verdict);

/* Before a poll: finds the new threads and children of the processes that are not followed. */
void watch_find_births(struct family *family);

/* Before the last review: takes note of the exits that no event or look has shown yet. */
void watch_find_exits(struct family *family);

/* Before a chunk ends: brings each process's totals, memory, owner and way up to date. */
void watch_review(struct family *family);
