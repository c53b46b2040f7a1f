/* The snapshot "holders": the places that keep objects alive. It never pauses the process. */
#pragma once

#include "daemon/snapshot/reader/snapshot.h"

snapshot_fn holders_answer;
