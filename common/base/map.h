/* A hash table from a non-zero 64-bit key to a non-NULL pointer. All zeroes is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key; /* 0 when free */
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t len, cap;
};

/* NULL when absent, and for key 0. */
void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that the key had, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* The values stay the caller's. */
void map_deinit(struct map *map);
/* For values from malloc that own nothing else. */
void map_deinit_and_free(struct map *map);

/* The used slot that follows `slot`, or the first for NULL; NULL at the end. */
struct map_slot *map_next(const struct map *map, struct map_slot *slot);

/* The map must not change during the loop. */
#define MAP_EACH(slot, map) \
	for (struct map_slot * (slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))
