/* CPython's three forms of line table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sets the line of each 2-byte unit of bytecode; 0 where the table gives none or is damaged. */
void lines_decode(unsigned minor, const void *table, size_t table_bytes, int32_t first_line,
		  int32_t *lines, size_t units);
