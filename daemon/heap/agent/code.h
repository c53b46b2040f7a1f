/*
 * Tells code objects apart and copies them to the log, while their frames keep them alive. By the
 * time the reader looks, one may be gone and another lie at its address.
 */
#pragma once

#include "daemon/heap/agent/state.h"

/* Whether an object or a frame could lie there. It stops the values that damage usually leaves. */
ALWAYS_INLINE bool is_plausible(uint64_t address)
{
	return address % 8 == 0 && address >= 65536 && !(address >> MACHINE_ADDRESS_BITS);
}

/* A field of 1, 4 or 8 bytes. */
ALWAYS_INLINE uint64_t number_at(uint64_t address, uint32_t bytes)
{
	typedef uint32_t __attribute__((may_alias)) any_int;

	if (bytes == 1)
		return LOAD(*(const uint8_t *)address);
	return bytes == 4 ? LOAD(*(const any_int *)address) : word_at(address);
}

/* Stands for the code's address, names and lines. It is 0 if there is no sound code object. */
uint64_t code_fingerprint(uint64_t code, uint64_t salt);
/* Only for code that has a fingerprint. Returns false if the log has no room. */
bool code_describe(uint64_t code, uint64_t fingerprint, uint64_t frame_extra);
