/* The snapshot "census": objects by type. It never pauses the process. */
#pragma once

#include "daemon/snapshot/reader/snapshot.h"

snapshot_fn census_answer;
