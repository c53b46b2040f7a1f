/* New threads and children: told by ptrace where it can, and looked for in /proc otherwise. */
#pragma once

#include "daemon/tracer/target.h"

bool family_traces_forks(const struct recording *rec);
/* Whether every child of this target that the recording wants comes to light by itself. */
bool family_follows_forks(const struct recording *rec, const struct target *target);

/* Takes in the births that stops have queued. */
void family_adopt_births(struct recording *rec);
/* Starts to watch the children that the target has now. */
void family_scan(struct recording *rec, const struct target *target);
