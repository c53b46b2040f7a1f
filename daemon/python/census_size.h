/* What sys.getsizeof would say of an object, worked out from a copy of its start. */
#pragma once

#include "daemon/python/blocks.h"
#include "daemon/python/census_type.h"

/* An object, or what may be one, in a block. */
struct specimen {
	const struct block *block;
	size_t offset; /* in the block */
	const struct census_type *type;
};

/* An unsigned member of up to 8 bytes; 0 if it lies beyond the copy. */
static inline uint64_t specimen_member(const struct specimen *object, size_t offset, size_t bytes)
{
	const struct block *block = object->block;

	offset += object->offset;
	if (offset + bytes > MIN(block->bytes, BLOCK_HEAD_BYTES))
		return 0;
	return number_at(block->head, offset, bytes);
}

/* From its address to its end. 0 if no object of the type looks like this or fits there. */
size_t census_size_within(const struct census_types *types, const struct specimen *object);
/* Of the tables and buffers that it alone owns. What makes no sense counts as nothing. */
size_t census_size_outside(const struct census_types *types, const struct specimen *object);
