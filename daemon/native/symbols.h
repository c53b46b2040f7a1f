/* The functions in an ELF symbol table, by address. All zeroes is an empty table. */
#pragma once

#include "daemon/native/binary.h"
#include "daemon/native/spans.h"

struct symbols {
	struct binary *binary;
	size_t names_section;
	span_vec functions;
};

/* The full table, or else only the exported names. False if it has none; it borrows the binary. */
bool symbols_load(struct symbols *symbols, struct binary *binary, bool full);
void symbols_deinit(struct symbols *symbols);

/* As the linker knows it. NULL outside every function: the nearest name would be a wrong one. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);
