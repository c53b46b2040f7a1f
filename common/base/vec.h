/* A growable array of any type. All zeroes is an empty one; growing moves the items. */
#pragma once

#include "common/base/alloc.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t len, cap; \
	}

static inline void *vec_grow(void *items, size_t *cap, size_t wanted, size_t item_bytes)
{
	if (items && wanted <= *cap)
		return items;
	*cap = MAX(wanted, *cap * 2 + 4);
	return xreallocarray(items, *cap, item_bytes);
}

#define vec_reserve(vec, wanted) \
	((vec)->items =          \
		 vec_grow((vec)->items, &(vec)->cap, wanted, sizeof(__typeof__(*(vec)->items))))

/* The value is variadic so that it can be a compound literal. It must not refer to the vector. */
#define vec_push(vec, ...) \
	(vec_reserve(vec, (vec)->len + 1), (vec)->items[(vec)->len++] = (__VA_ARGS__))

/* Removes an item by moving the last one into its place. */
#define vec_swap_remove(vec, index) \
	((vec)->items[index] = (vec)->items[(vec)->len - 1], (vec)->len--)

#define vec_deinit(vec) (free((vec)->items), (vec)->items = NULL, (vec)->len = (vec)->cap = 0)

/* `item` is a pointer to each in turn. */
#define VEC_EACH(item, vec)                                     \
	for (__typeof__((vec)->items + 0)(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->len; (item)++)
