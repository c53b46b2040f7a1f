/* Keeps the store in step with the registry, and brings the registry back from it. */
#pragma once

#include "daemon/supervisor/recording/registry.h"

/* Recordings that were live go on, with those of their processes that still are. */
MUST_CHECK bool persist_load(struct registry *registry, struct error *err);
/* Writes what has changed. After a failure it tries again every few seconds. */
void persist_step(struct registry *registry, struct round *round);
