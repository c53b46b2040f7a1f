/* Context variables, which a task inherits from whatever starts it. */
#pragma once

#include "daemon/python/object.h"

/* The value in a contextvars.Context of the variable with this ASCII name, or 0. */
raddr_t context_find(const struct objects *objects, raddr_t context, const char *name);
