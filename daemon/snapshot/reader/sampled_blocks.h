/* Follows the live blocks that a recording has sampled to the places that keep them. */
#pragma once

#include "daemon/holders/rows.h"

#include <jansson.h>

/* All zeroes is none. */
struct sampled_blocks {
	json_t *stacks;	   /* as daemon/ipc/snapshot.h describes them */
	struct map probes; /* a struct probe for each address */
};

/* Waits a few seconds at most, and stays empty if no list comes. The socket may be -1. */
void sampled_blocks_receive(struct sampled_blocks *blocks, int socket);
/* Once the graph has filled in the probes. profd-protocol(7) describes the result. */
json_t *sampled_blocks_trace(const struct sampled_blocks *blocks, const struct holder_rows *rows);
void sampled_blocks_deinit(struct sampled_blocks *blocks);
