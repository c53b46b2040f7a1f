/*
 * The layout of a saved .profd file. Numbers are little-endian.
 *
 *   header  SAVED_MAGIC, then a 32-bit version
 *   record  struct saved_record, then `bytes` of payload; any number of SAVED_CHUNK, oldest first,
 *           and last one SAVED_END, whose payload is a JSON object that describes the recording
 *
 * Readers skip a record of a kind that they do not know.
 */
#pragma once

#include "common/profile/profile.h"

#include <xxhash.h>

/* The line ends show up a transfer that was made in text mode. */
#define SAVED_MAGIC "\x89profd\r\n"
#define SAVED_VERSION 1
#define SAVED_SUFFIX ".profd"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "these structs are written as they are");

struct saved_header {
	char magic[sizeof(SAVED_MAGIC) - 1];
	uint32_t version;
};

enum saved_kind {
	SAVED_CHUNK = 1,
	SAVED_END = 2
};

struct saved_record {
	uint32_t kind, bytes;
	struct span span; /* the time that it covers, so that a range needs no decoding */
	uint32_t payload_check, record_check;
};

static inline uint32_t saved_payload_check(const void *payload, size_t bytes)
{
	return XXH32(payload, bytes, 0);
}

static inline uint32_t saved_record_check(const struct saved_record *record)
{
	return XXH32(record, offsetof(struct saved_record, record_check), 0);
}
