/* Reads through bytes that came from outside, and never past their end. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
};

static inline struct cursor cursor_over(const void *data, size_t bytes)
{
	return (struct cursor){ .at = data, .left = bytes };
}

/* Steps over `bytes` and returns them, unaligned; NULL, without moving, if there are fewer. */
static inline const void *cursor_take(struct cursor *cur, size_t bytes)
{
	const uint8_t *start = cur->at;

	if (!start || bytes > cur->left)
		return NULL;
	cur->at += bytes;
	cur->left -= bytes;
	return start;
}

static inline MUST_CHECK bool cursor_read(struct cursor *cur, void *out, size_t bytes)
{
	const void *start = cursor_take(cur, bytes);

	if (start)
		memcpy(out, start, bytes);
	return start != NULL;
}
