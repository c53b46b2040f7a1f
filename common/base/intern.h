/*
 * Gives each distinct run of bytes a number, counting from 0, and keeps one copy of it.
 * All zeroes is an empty table. A struct used as a key must have no padding.
 */
#pragma once

#include "common/base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct intern_entry {
	const void *data;
	uint32_t bytes, hash;
};

struct intern {
	VEC(struct intern_entry) entries;
	uint32_t *index; /* open addressing; an entry's number plus one */
	size_t index_cap;
	VEC(char *) blocks; /* the arena that holds the copies */
	size_t block_used, block_bytes;
};

uint32_t intern_add(struct intern *table, const void *data, size_t bytes);
bool intern_find(const struct intern *table, const void *data, size_t bytes, uint32_t *out_id);
/* The copy is 8-byte aligned, is followed by a NUL and stays put until intern_deinit. */
const void *intern_get(const struct intern *table, uint32_t id);
uint32_t intern_count(const struct intern *table);
void intern_deinit(struct intern *table);
