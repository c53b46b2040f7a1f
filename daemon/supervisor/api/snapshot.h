/* The method Snapshot: looks into each process that is meant, and passes the answers on. */
#pragma once

#include "daemon/supervisor/api/call.h"

call_step_fn method_snapshot;
