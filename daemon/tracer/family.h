/* New threads and children: told by ptrace where it can, and looked for in /proc otherwise. */
#pragma once

#include "daemon/tracer/target.h"

/* Whether this is a new child that may not stay traced. */
bool family_must_let_go(const struct recording *rec, pid_t id);

/* Takes in the births that stops have queued. */
void family_adopt_births(struct recording *rec);
/* Starts to watch the children that the target has now. */
void family_scan(struct recording *rec, const struct target *target);
/* A child that an unprivileged tracer holds would not gain its rights from a setuid program. */
bool family_keeps_children(void);
/* Of one thread's. Not every kernel tells. */
bool family_may_have_children(const struct target *target, pid_t tid);
