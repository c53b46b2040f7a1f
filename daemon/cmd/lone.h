/* Stands in for the daemon where none runs: answers one Snapshot, and leaves nothing behind. */
#pragma once

#include "common/proto/protocol.h"

#define ROLE_FLAG_LONE PROTOCOL_LONE_FLAG

/* Runs as common/proto/protocol.h describes, and returns the exit status. */
int lone_main(void);
