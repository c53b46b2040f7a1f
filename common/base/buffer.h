/* A growable run of bytes. All zeroes is an empty one. Once written to, a NUL follows the data. */
#pragma once

#include "common/base/macro.h"

#include <stddef.h>

struct buffer {
	char *data;
	size_t len, cap;
};

/* Lengthens the buffer and returns the new, unset bytes. */
void *buffer_extend(struct buffer *buf, size_t bytes);
void buffer_append(struct buffer *buf, const void *data, size_t bytes);
void buffer_puts(struct buffer *buf, const char *text);
PRINTF(2, 3) void buffer_printf(struct buffer *buf, const char *format, ...);
void buffer_truncate(struct buffer *buf, size_t len);
/* Drops the first `bytes`. */
void buffer_consume(struct buffer *buf, size_t bytes);
/* Hands the data, never NULL, to the caller and leaves the buffer empty. */
char *buffer_take(struct buffer *buf);
void buffer_deinit(struct buffer *buf);
