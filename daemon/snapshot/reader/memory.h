/* The snapshot "memory": what a process's PSS consists of. */
#pragma once

#include "daemon/snapshot/reader/snapshot.h"

snapshot_fn memory_answer;
