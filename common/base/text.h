/*
 * Text from a target is any bytes but NUL: usually UTF-8, with undecodable file name bytes kept
 * raw. These functions make it fit to show. What they return is the caller's to free.
 */
#pragma once

#include "common/base/alloc.h"
#include "common/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Decodes the character at `text` and returns its length; 0 if it is not valid UTF-8, or NUL. */
size_t text_decode(const char *text, uint32_t *out_code_point);
void text_append_code_point(struct buffer *out, uint32_t code_point);

/* Valid UTF-8, as JSON needs: each undecodable byte becomes \xNN. */
char *text_valid_utf8(const char *text);
/* The same, and safe on one line of a terminal: controls and direction marks become escapes. */
char *text_printable(const char *text);

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_basename(const char *path);
