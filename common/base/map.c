#include "common/base/map.h"

#include "common/base/alloc.h"

#include <assert.h>

static size_t home_of(const struct map *map, uint64_t key)
{
	return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (map->cap - 1);
}

/* The slot that holds the key, or the free one where it would go. */
static struct map_slot *probe(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].key && map->slots[at].key != key)
		at = (at + 1) & (map->cap - 1);
	return &map->slots[at];
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->cap ? probe(map, key)->value : NULL;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->cap = old.cap ? old.cap * 2 : 16;
	map->slots = xcalloc(map->cap, sizeof(*map->slots));
	for (size_t i = 0; i < old.cap; i++)
		if (old.slots[i].key)
			*probe(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void map_put(struct map *map, uint64_t key, void *value)
{
	assert(key && value);
	if (map->len * 2 >= map->cap)
		grow(map);
	struct map_slot *slot = probe(map, key);

	map->len += !slot->key;
	*slot = (struct map_slot){ key, value };
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);

	if (!value)
		return NULL;
	size_t mask = map->cap - 1, hole = (size_t)(probe(map, key) - map->slots);

	// Pull back every later entry whose probe sequence passes through the hole.
	for (size_t at = (hole + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
		if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole] = (struct map_slot){ 0 };
	map->len--;
	return value;
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

void map_deinit_and_free(struct map *map)
{
	MAP_EACH(slot, map)
		free(slot->value);
	map_deinit(map);
}

struct map_slot *map_next(const struct map *map, struct map_slot *slot)
{
	for (size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0; at < map->cap; at++)
		if (map->slots[at].key)
			return &map->slots[at];
	return NULL;
}
