#include "common/base/intern.h"

#include <assert.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_BLOCK_BYTES ((size_t)1024)
#define LARGEST_BLOCK_BYTES ((size_t)256 * 1024)

static uint32_t *probe(const struct intern *table, const void *data, size_t bytes, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		uint32_t *slot = &table->index[at & (table->index_cap - 1)];

		if (!*slot)
			return slot;
		const struct intern_entry *entry = &table->entries.items[*slot - 1];

		if (entry->hash == hash && entry->bytes == bytes &&
		    memcmp(entry->data, data, bytes) == 0)
			return slot;
	}
}

static void grow_index(struct intern *table)
{
	free(table->index);
	table->index_cap = table->index_cap ? table->index_cap * 2 : 64;
	table->index = xcalloc(table->index_cap, sizeof(*table->index));
	for (uint32_t id = 0; id < table->entries.len; id++) {
		const struct intern_entry *entry = &table->entries.items[id];

		*probe(table, entry->data, entry->bytes, entry->hash) = id + 1;
	}
}

static const void *keep(struct intern *table, const void *data, size_t bytes)
{
	size_t room = (bytes + 8) & ~(size_t)7;

	if (!table->blocks.len || table->block_used + room > table->block_bytes) {
		size_t usual =
			CLAMP(table->block_bytes * 2, FIRST_BLOCK_BYTES, LARGEST_BLOCK_BYTES);

		table->block_bytes = MAX(room, usual);
		table->block_used = 0;
		vec_push(&table->blocks, xcalloc(table->block_bytes, 1));
	}
	char *copy = table->blocks.items[table->blocks.len - 1] + table->block_used;

	table->block_used += room;
	return memcpy(copy, data, bytes);
}

uint32_t intern_add(struct intern *table, const void *data, size_t bytes)
{
	uint32_t hash = (uint32_t)XXH3_64bits(data, bytes);

	assert(bytes <= UINT32_MAX);
	if (table->entries.len * 2 >= table->index_cap)
		grow_index(table);
	uint32_t *slot = probe(table, data, bytes, hash);

	if (!*slot) {
		struct intern_entry entry = { keep(table, data, bytes), (uint32_t)bytes, hash };

		vec_push(&table->entries, entry);
		*slot = intern_count(table);
	}
	return *slot - 1;
}

bool intern_find(const struct intern *table, const void *data, size_t bytes, uint32_t *out_id)
{
	if (!table->index_cap)
		return false;
	uint32_t found = *probe(table, data, bytes, (uint32_t)XXH3_64bits(data, bytes));

	if (found)
		*out_id = found - 1;
	return found != 0;
}

const void *intern_get(const struct intern *table, uint32_t id)
{
	assert(id < table->entries.len);
	return table->entries.items[id].data;
}

uint32_t intern_count(const struct intern *table)
{
	return (uint32_t)table->entries.len;
}

void intern_deinit(struct intern *table)
{
	VEC_EACH(block, &table->blocks)
		free(*block);
	vec_deinit(&table->blocks);
	vec_deinit(&table->entries);
	free(table->index);
	*table = (struct intern){ 0 };
}
