/* An object as repr() shows it, for the built-in types. None of the target's code is run. */
#pragma once

#include "daemon/python/container.h"

/* Appends about `limit_bytes` at most, and an ellipsis if that is not all. */
void value_describe(const struct objects *objects, raddr_t object, size_t limit_bytes,
		    struct buffer *out);
