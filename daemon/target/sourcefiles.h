/*
 * Opens a source file that a reader has named, inside the target's root and as the target's user.
 * A file system can take any time, and a thread of the target may be waiting for the tracer, so a
 * short-lived thread does the opening and sends the answer.
 */
#pragma once

#include "daemon/sys/procfs.h"
#include "daemon/target/target.h"

/* Answers a LINK_OPEN_SOURCE. With a NULL target the answer is that there is no such file. */
void sourcefiles_answer(struct link *link, const struct target *target,
			const struct to_tracer *request);
