/* For formats that have only a graph of calls: each endpoint becomes the caller of its stacks. */
#pragma once

#include "common/profile/profile.h"

/* `into` must be newly initialised. It gets the rows of `from`, and none of its steps. */
void endpoint_roots_add(const struct profile *from, struct profile *into);
