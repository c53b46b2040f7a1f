/* Opens a target's files for its reader, which can open none itself. */
#pragma once

#include "daemon/target/target.h"

/*
 * Answers a LINK_OPEN_FILE, LINK_OPEN_PATH or LINK_PAGEMAP. With a NULL target, and for any other
 * request, the answer is that there is no such file.
 */
void files_answer(struct link *link, const struct target *target, struct to_tracer *request);
