/*
 * An ELF file that a target has mapped. Addresses are the file's own, before the load bias. The
 * file is read and never mapped, so that its owner cannot crash us by truncating it.
 */
#pragma once

#include "daemon/remote/maps.h"

struct binary;

/* How to get from a function's frame to its caller's. */
struct frame_rule {
	enum {
		CFA_UNKNOWN,
		CFA_FROM_SP,
		CFA_FROM_FP
	} base;
	int32_t cfa_offset;
	int32_t fp_offset; /* from the CFA to the saved frame pointer; 0 if it is not saved */
	uint64_t function; /* where the function starts, or 0 */
};

/* Takes over the descriptor. NULL unless it is an executable or library for this machine. */
struct binary *binary_create(int fd);
void binary_destroy(struct binary *binary);

/* The address of the page that the first mapping holds. */
uint64_t binary_base(const struct binary *binary);
/* Its writable segments, with .bss. */
struct address_range binary_data(const struct binary *binary);

/*
 * Finds where each name is defined; an empty range where it is not. The full symbol table, which
 * can be large, is read only if `thorough` and none of the names is exported.
 */
void binary_find_symbols(struct binary *binary, const char *const *names, size_t count,
			 bool thorough, struct address_range *out);
/* 0 if there is no such section. */
uint64_t binary_section_address(struct binary *binary, const char *name);
/* Whether a short text stands anywhere in the first part of the file. */
bool binary_has_text(struct binary *binary, const char *text);

struct frame_rule binary_frame_rule(struct binary *binary, uint64_t address);
