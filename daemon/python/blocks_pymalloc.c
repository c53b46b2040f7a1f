/* CPython's allocator for up to 512 bytes. Every pool starts with a header that describes it. */
#include "daemon/python/blocks.h"

#define SIZE_CLASSES 32

/* The size of the pool that `data` is the start of, or 0. */
static size_t read_header(const uint8_t *data, raddr_t address, struct pool_header *out)
{
	if (!data)
		return 0;
	memcpy(out, data, sizeof(*out));
	size_t bytes = out->last_offset + pool_block_bytes(out);

	if (out->size_class >= SIZE_CLASSES ||
	    (bytes != SMALL_POOL_BYTES && bytes != LARGE_POOL_BYTES) || address % bytes ||
	    out->next_offset <= sizeof(*out) || out->next_offset > bytes ||
	    (out->next_offset - sizeof(*out)) % pool_block_bytes(out))
		return 0;
	return bytes;
}

/* False if it was caught in the middle of a change, and is worth another look. */
static bool walk_pool(struct block_walk *walk, raddr_t address, size_t bytes, bool last_try)
{
	const uint8_t *data = sweep_view(walk->sweep, address, bytes);
	struct pool_header pool;

	if (read_header(data, address, &pool) != bytes)
		return !data;
	if (!pool.used)
		return true;
	struct slab slab = {
		.start = address + sizeof(pool),
		.data = data + sizeof(pool),
		.block_bytes = pool_block_bytes(&pool),
		.count = (pool.next_offset - sizeof(pool)) / pool_block_bytes(&pool),
	};
	bool sound = slab_mark_free(&slab, pool.free) && slab.free_count + pool.used == slab.count;

	if (sound || last_try)
		slab_visit(walk, &slab, sound);
	return sound || last_try;
}

size_t pymalloc_claim(struct block_walk *walk, struct address_range range)
{
	struct pool_header pool;
	size_t bytes =
		read_header(sweep_view(walk->sweep, range.start, sizeof(pool)), range.start, &pool);

	if (!bytes || bytes > range.end - range.start)
		return 0;
	walk->has_pools = true;
	for (int try = 1; try <= SLAB_TRIES; try++) {
		if (walk_pool(walk, range.start, bytes, try == SLAB_TRIES))
			return bytes;
		sweep_forget(walk->sweep);
	}
	blocks_note(walk, SPAN_DOUBTFUL, range.start, bytes);
	return bytes;
}
