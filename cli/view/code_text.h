/* Turns the bytes of a Python source file into lines, numbered as the interpreter numbers them. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/vec.h"

typedef VEC(char *) line_vec;

/*
 * Honours a byte order mark and a coding line, takes LF, CRLF or CR, expands tabs and drops form
 * feeds. Appends lines, which the caller frees; they are not yet safe for a terminal.
 */
MUST_CHECK bool code_text_split(const struct buffer *bytes, line_vec *out, struct error *err);
