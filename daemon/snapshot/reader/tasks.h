/* The snapshot "tasks", as profd-protocol(7) describes it. It never stops the process. */
#pragma once

#include "daemon/snapshot/reader/snapshot.h"

snapshot_fn tasks_answer;

/* Adds gevent's suspended greenlets to a dump, after image_find_greenlets. */
MUST_CHECK bool tasks_add_to_dump(struct snapshot *snapshot, json_t *answer, struct error *err);
