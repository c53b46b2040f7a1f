/* Passes the agent's log on to the reader, and tells the agent how often to sample. */
#pragma once

#include "daemon/ipc/heap.h"
#include "daemon/tracer/target.h"

/* Does nothing unless the target's agent runs. What the reader has no room for stays in the log. */
void heap_drain(struct recording *rec, struct target *target);
void heap_set_pace(struct recording *rec, struct target *target);
/* Makes the agent ask for every stack again. */
void heap_forget_fingerprints(struct target *target);
/* Sends a record that has no events and must not be lost. */
void heap_tell(const struct target *target, enum heap_record_kind kind, uint64_t value);
