/* Writes a heap's live samples with their stacks, as daemon/ipc/snapshot.h describes the list. */
#pragma once

#include "common/base/map.h"
#include "common/profile/profile.h"

/* `blocks` has a struct holding for each address, whose site has a stack of the catalogue. */
void block_list_write(const struct map *blocks, const struct profile *catalogue, int fd);
