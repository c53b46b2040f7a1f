/* For records that another CPU has written: asks for all their cache lines at once. */
#pragma once

#include "common/base/macro.h"

#include <stddef.h>

#define CACHE_LINE_BYTES 64
#define PREFETCH_MAX_BYTES 4096

static inline void prefetch(const void *data, size_t bytes)
{
	for (size_t at = 0; at < MIN(bytes, PREFETCH_MAX_BYTES); at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)data + at);
}
