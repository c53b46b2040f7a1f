/* Turns the name that a linker knows into the one in the source. */
#pragma once

#include "common/base/buffer.h"

/* Appends a C, C++ or Rust name, without parameters, hashes, versions or a compiler's suffixes. */
void demangle(const char *symbol, struct buffer *out);
