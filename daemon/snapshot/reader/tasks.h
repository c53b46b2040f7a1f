/* The snapshot "tasks", as profd-protocol(7) describes it. It never stops the process. */
#pragma once

#include "daemon/snapshot/reader/snapshot.h"

snapshot_fn tasks_answer;
