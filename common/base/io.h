/* File descriptors: ownership, and whole reads and writes that carry on after a signal. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <unistd.h>

/* Closes the descriptor unless it is -1, sets it to -1 and keeps errno. Suits AUTO(). */
void fd_release(int *fd);

/* Moves ownership out of a variable. */
static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

bool io_write_all(int fd, const void *data, size_t bytes, struct error *err);
/* ERR_INVALID if the file ends first. */
MUST_CHECK bool io_read_exactly(int fd, void *out, size_t bytes, struct error *err);
/* Appends everything up to the end of the file; ERR_LIMIT if that is more than `limit_bytes`. */
MUST_CHECK bool io_read_to_end(int fd, size_t limit_bytes, struct buffer *out, struct error *err);
/* The same for a path, which is relative to `dir` (or AT_FDCWD). */
MUST_CHECK bool io_read_file(int dir, const char *path, size_t limit_bytes, struct buffer *out,
			     struct error *err);

/* Whether it is a regular file with content. Reading one in /proc or /sys can block, or act. */
bool io_is_plain_file(int fd);
