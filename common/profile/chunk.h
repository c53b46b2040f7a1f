/* Profiles as bytes: the one form that they take on the socket, in the store and in files. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/profile/profile.h"

#define CHUNK_VERSION 1
/* The most that a chunk may unpack to. */
#define CHUNK_MAX_BYTES ((size_t)256 << 20)

/* Appends the chunk to `out`. */
void chunk_encode(const struct profile *profile, struct buffer *out);

/*
 * Adds a chunk, which may be hostile, to a profile. On failure the profile is untouched, and the
 * error is ERR_INVALID for damage or ERR_UNSUPPORTED for a newer version.
 */
MUST_CHECK bool chunk_decode(const void *data, size_t bytes, struct profile *into,
			     struct error *err);
/* Whether its checksum holds. That takes far less time than decoding. */
bool chunk_is_intact(const void *data, size_t bytes);
